"""The settings that `lown compare` runs, written like "lown cache=fast-dllm refresh=8"."""

from itertools import product
from typing import Any

from lown_cli.errors import LownError
from lown_cli.options import SCHEDULE_OPTIONS, check_options

EVERY_METHOD = (
    "lown",
    "routing-only",
    "periodic",
    "random",
    "klass",
    "threshold",
    "baseline prune=redvtp",
    "lown prune=redvtp",
    "baseline prune=zoo-prune",
    "lown prune=zoo-prune",
    "baseline cache=fast-dllm",
    "lown cache=fast-dllm",
    "lown cache=fast-dllm factor=1",
    "baseline cache=prefix",
    "lown cache=prefix",
)
# Options that say what is asked, not how it is decoded. The baseline takes these too.
TASK_OPTIONS = (
    "length",
    "steps",
    "block_length",
    "shift",
    "stop",
    "preset",
    "question",
    "question_key",
    "frames",
    "fps",
    "video_reader",
)

Method = dict[str, Any]


def parse_method(text: str, defaults: Method) -> Method:
    [method, *others] = parse_sweep(text, defaults)
    if others:
        raise LownError(f"{text!r} lists several values, which only --rival takes.")
    return method


def parse_sweep(text: str, defaults: Method) -> list[Method]:
    """Every combination of the values that are listed with commas."""
    choices = {}
    for word in text.split():
        name, equals, values = word.rpartition("=")
        choices[name.replace("-", "_") if equals else "decoder"] = values.split(",")
    try:
        return [
            check_options(defaults | dict(zip(choices, values, strict=True)))
            for values in product(*choices.values())
        ]
    except LownError as error:
        raise LownError(f"In the setting {text!r}: {error}") from error


def with_task(method: Method, task: Method) -> Method:
    unused = SCHEDULE_OPTIONS if method.get("decoder") == "threshold" else ()
    return {name: value for name, value in task.items() if name not in unused} | method


def label(method: Method) -> str:
    words = (
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in method.items()
        if name != "decoder"
    )
    return " ".join([method.get("decoder", "lown"), *words])
