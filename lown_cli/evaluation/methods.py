"""The settings that `lown compare` runs, written like "lown cache=fast-dllm refresh=8"."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from lown_cli.errors import LownError
from lown_cli.settings.catalog import CHOOSERS, check_options, without_unused


def _every_method() -> Iterator[str]:
    """Each rule alone, then each pruner and cache under the baseline and under LOWN."""
    for kind, chooser in CHOOSERS.items():
        for name, method in chooser.methods.items():
            if kind == "decoder":
                yield from [name] * (name != "baseline")
            elif name != chooser.default:
                yield from (f"{rule} {kind}={name}" for rule in ("baseline", "lown"))
            yield from method.also_compared


EVERY_METHOD = tuple(_every_method())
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
    return without_unused(task, method) | method


def label(method: Method) -> str:
    words = (
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in method.items()
        if name != "decoder"
    )
    return " ".join([method.get("decoder", "lown"), *words])
