"""The settings that `lown compare` runs, written like "lown cache=fast-dllm refresh=8"."""

import shlex
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from lown_cli.engine.tuning import Tuning
from lown_cli.errors import LownError
from lown_cli.options import build, flag, is_set, options_of
from lown_cli.settings.catalog import (
    CHOOSERS,
    OPTIONS,
    TASK_OPTIONS,
    check_options,
    without_unused,
)

# These change the weights, so a setting that has one needs a model of its own.
EIGHT_BIT = ("int8", "fp8")
_SWITCHES = (*EIGHT_BIT, *(name for name, option in OPTIONS.items() if option.kind is bool))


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
BASELINE: Method = {"decoder": "baseline"}
LOWN: Method = {"decoder": "lown"}


def parse_method(text: str, defaults: Method) -> Method:
    [method, *others] = parse_sweep(text, defaults)
    if others:
        raise LownError(f"{text!r} lists several values, which only --rival takes.")
    return method


def parse_sweep(text: str, defaults: Method) -> list[Method]:
    """Every combination of the values that are listed with commas."""
    try:
        choices = _listed_values(text)
        return [
            _checked(LOWN | defaults | dict(zip(choices, values, strict=True)))
            for values in product(*choices.values())
        ]
    except (LownError, ValueError) as error:
        raise LownError(f"In the setting {text!r}: {error}") from error


def _listed_values(text: str) -> dict[str, list[str]]:
    choices = {}
    for word in shlex.split(text):
        name, equals, values = word.partition("=")
        name = name.removeprefix("--").replace("-", "_")
        if (
            not equals
            and name in OPTIONS
            and name not in (*_SWITCHES, *CHOOSERS["decoder"].methods)
        ):
            raise LownError(f"write {word}=VALUE.")
        if not equals:
            name, values = (name, "true") if name in _SWITCHES else ("decoder", word)
        if name in choices:
            raise LownError(f"{word!r} gives {flag(name)} a second time.")
        choices[name] = values.split(",")
    return choices


def _checked(method: Method) -> Method:
    tuning = build(Tuning, eight_bit_of(method))
    options = check_options(answer_options_of(method))
    options |= {name: getattr(tuning, name) for name in EIGHT_BIT}
    return {name: value for name, value in options.items() if value is not False}


def eight_bit_of(method: Method) -> Method:
    return {name: method.get(name, False) for name in EIGHT_BIT}


def answer_options_of(method: Method) -> Method:
    return {name: value for name, value in method.items() if name not in EIGHT_BIT}


def with_task(method: Method, task: Method) -> Method:
    return without_unused(task, method) | method


def label(method: Method) -> str:
    words = (
        flag(name)[2:] + ("" if value is True else f"={_as_text(value)}")
        for name, value in method.items()
        if name != "decoder"
    )
    return " ".join([method["decoder"], *words])


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_as_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def as_flags(options: Mapping[str, Any]) -> list[str]:
    """The words that give these options on the command line."""
    words = []
    for name, value in options.items():
        if is_set(value) and value is not False:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flag(name)] if each is True else [flag(name), str(each)]
    return words


def method_of(recorded: Mapping[str, Any]) -> Method:
    """What a result's `settings` hold of its method, less whatever is the default."""
    declared = dict(OPTIONS)
    for kind, chooser in CHOOSERS.items():
        if chosen := chooser.methods.get(recorded.get(kind, "")):
            declared |= options_of(chosen)
    defaults = {name: option.default for name, option in declared.items()}
    return {"decoder": recorded["decoder"]} | {
        name: value
        for name, default in (defaults | dict.fromkeys(EIGHT_BIT, False)).items()
        if name not in TASK_OPTIONS and is_set(value := recorded.get(name)) and value != default
    }
