"""Sorts and checks what `--model_args` holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.options import options_of, suggest
from lown_cli.settings.catalog import OPTIONS, check_options
from lown_cli.settings.fields import Fields
from lown_cli.settings.loading import MODEL_OPTIONS

_MODEL_KEYWORDS = tuple(MODEL_OPTIONS)
_SWITCHES = (
    *(name for name, option in (MODEL_OPTIONS | OPTIONS).items() if option.kind is bool),
    "think",
    "allow_failures",
)
_PROMPT_OPTIONS = ("preset", "choices", *options_of(Fields))
_ANSWER_OPTIONS = tuple(name for name in OPTIONS if name not in _PROMPT_OPTIONS)
_KNOWN = {"pretrained", "results", *_SWITCHES, *_MODEL_KEYWORDS, *_ANSWER_OPTIONS}


@dataclass(frozen=True)
class Arguments:
    pretrained: str
    keywords: dict[str, Any]  # for `Model`
    overrides: dict[str, Any]  # of every task's settings
    results: Path | None
    allow_failures: bool


def read_arguments(given: Mapping[str, Any]) -> Arguments:
    for name, value in given.items():
        if name in _PROMPT_OPTIONS:
            raise LownError(f"--model_args cannot take {name}: the task words the prompt.")
        if name not in _KNOWN:
            hint = suggest(name, _KNOWN) or f" It takes: {', '.join(sorted(_KNOWN))}."
            raise LownError(f"--model_args has no {name!r}.{hint}")
        if name in _SWITCHES and not isinstance(value, bool):
            raise LownError(f"{name} must be true or false, not {value!r:.60}.")
    check_options(_only(given, _ANSWER_OPTIONS))
    keywords = _only(given, _MODEL_KEYWORDS)
    if "batch_size" in keywords:
        keywords["batch_size"] = MODEL_OPTIONS["batch_size"].check(
            "batch_size", keywords["batch_size"]
        )
    return Arguments(
        pretrained=str(given.get("pretrained", "llada-v")),
        keywords=keywords,
        overrides=_only(given, (*_ANSWER_OPTIONS, "think")),
        results=Path(str(given["results"])).expanduser() if "results" in given else None,
        allow_failures=given.get("allow_failures", False),
    )


def harness_keywords(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The `Model` keywords that lmms-eval's own --device and --batch_size ask for."""
    keywords = {"device": flags["device"]} if flags.get("device") else {}
    # 1 is its default, and most published commands repeat it: it is no wish to turn packing off.
    batch_size = str(flags.get("batch_size") or 1)
    if batch_size != "1" and not batch_size.startswith("auto"):
        keywords["batch_size"] = batch_size
    return keywords


def _only(given: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}
