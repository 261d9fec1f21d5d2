"""The options that can change an answer, as users give them.

This one table gives the command line its flags, the Python API its keywords, and both their checks.
"""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lown_cli import limits
from lown_cli.errors import LownError
from lown_cli.models.config import DTYPE_BYTES
from lown_cli.presets import PRESETS

# Each decoder's own options with their defaults; None leaves one off.
DECODERS: dict[str, dict[str, Any]] = {
    "lown": {"factor": None},
    "baseline": {},
    "klass": {"confidence": 0.9, "divergence": 0.01, "history": 2},
    "threshold": {"factor": 1.0},
    "periodic": {"period": 4},
    "random": {"rate": 0.3, "seed": 0},
    "routing-only": {},
}
PRUNERS: dict[str, dict[str, Any]] = {"redvtp": {"keep": 0.5}, "zoo-prune": {"keep": 1 / 3}}
CACHES: dict[str, dict[str, Any]] = {"none": {}, "fast-dllm": {"refresh": 32}, "prefix": {}}
# The threshold decoder follows no schedule, and so takes neither of these.
SCHEDULE_OPTIONS = ("steps", "shift")
PROBED_DECODERS = {"dependence": "baseline", "audit": "lown"}
DTYPES = tuple(DTYPE_BYTES)
ATTENTION_KERNELS = ("auto", "flash", "cudnn", "varlen")


@dataclass(frozen=True)
class Option:
    kind: type
    help: str
    choices: tuple[str, ...] = ()
    low: float = 1
    high: float = 1_000_000

    def check(self, name: str, value: Any) -> Any:
        """The value in its plain form. `name` is how the user spelt the option."""
        if self.kind in (int, float):
            # Spreadsheets and data frames write 16 as 16.0 or "16".
            try:
                number = float(value) if type(value) is not bool else None
            except (TypeError, ValueError, OverflowError):
                number = None
            if (
                number is not None
                and self.low <= number <= self.high
                and self.kind(number) == number
            ):
                return self.kind(number)
            kind = "a whole number" if self.kind is int else "a number"
            wanted = f"{kind} from {self.low:g} to {self.high:,}"
        elif self.choices:
            if value in self.choices:
                return value
            wanted = "one of " + ", ".join(self.choices)
        else:
            texts = value if self.kind is list and isinstance(value, list | tuple) else [value]
            if all(isinstance(text, str) and text for text in texts):
                return list(texts) if self.kind is list else value
            wanted = "text that is not empty"
        raise LownError(f"{name} must be {wanted}, not {value!r:.60}.")


OPTIONS = {
    "decoder": Option(str, "The decoding rule. [default: lown]", tuple(DECODERS)),
    "length": Option(
        int,
        "Slots in the answer. [default: 32; 128 for captions; 16 for the demo model]",
        high=limits.ANSWER_LENGTH,
    ),
    "steps": Option(int, "Steps to fill them in. [default: the length]", high=limits.ANSWER_LENGTH),
    "block_length": Option(
        int,
        "Fill blocks of this size from the left. [default: the length]",
        high=limits.ANSWER_LENGTH,
    ),
    "shift": Option(
        float, "LaViDa's uneven schedule; below 1 fills more early.", low=0.01, high=100
    ),
    "stop": Option(list, r"End the answer before this text; \n is a newline. Repeatable."),
    "preset": Option(str, "A usual budget with its prompt suffix.", tuple(PRESETS)),
    "question": Option(str, "The question for records that have none."),
    "question_key": Option(str, "The key that holds the question. [default: question]"),
    "frames": Option(int, "Frames of a clip, evenly spaced. [default: 32]", high=limits.FRAMES),
    "fps": Option(float, "Sample at this rate, up to --frames.", low=0.001, high=1000),
    "video_reader": Option(str, "[default: auto]", ("auto", "decord", "pyav")),
    "prune": Option(str, "Drop visual rows. Changes answers.", tuple(PRUNERS)),
    "keep": Option(
        float,
        "The share of visual rows kept. [default: 0.5 redvtp, 1/3 zoo-prune]",
        low=0.001,
        high=1,
    ),
    "cache": Option(
        str, "Reuse the prompt's keys and values. Changes answers. [default: none]", tuple(CACHES)
    ),
    "refresh": Option(int, "fast-dllm: steps between rebuilds of the cache. [default: 32]"),
    "factor": Option(
        float,
        "threshold: the parallel rule's factor. [default: 1] lown: add that rule to FULL steps.",
        low=0,
        high=1000,
    ),
    "confidence": Option(float, "klass: a slot must exceed this. [default: 0.9]", low=0, high=1),
    "divergence": Option(
        float, "klass: and move less than this. [default: 0.01]", low=0, high=1000
    ),
    "history": Option(int, "klass: for this many passes. [default: 2]"),
    "period": Option(int, "periodic: steps from one FULL pass to the next. [default: 4]"),
    "rate": Option(float, "random: a later step's chance of FULL. [default: 0.3]", low=0, high=1),
    "seed": Option(int, "random: varies every record's choices. [default: 0]", low=0, high=2**32),
    "probe": Option(
        str,
        "Add counts to each result: dependence (with baseline) or audit (with lown).",
        tuple(PROBED_DECODERS),
    ),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggest(name: str, known: Any) -> str:
    close = difflib.get_close_matches(name.lower()[:50], list(known), n=1, cutoff=0.7)
    return f" Did you mean {close[0]!r}?" if close else ""


def check_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were set, each checked alone and with the rest."""
    for name in given:
        if name not in OPTIONS:
            raise LownError(f"There is no option {name!r}.{suggest(name, OPTIONS)}")
    options = {
        name: OPTIONS[name].check(flag(name), value)
        for name, value in given.items()
        if value not in (None, (), [])
    }
    allowed = method_defaults(options)
    for chooser, table in (("decoder", DECODERS), ("prune", PRUNERS), ("cache", CACHES)):
        for name in options.keys() - allowed.keys():
            if owners := [method for method, own in table.items() if name in own]:
                raise LownError(f"{flag(name)} needs {flag(chooser)} {' or '.join(owners)}.")
    decoder = options.get("decoder", "lown")
    if (probed := PROBED_DECODERS.get(options.get("probe", ""), decoder)) != decoder:
        raise LownError(f"--probe {options['probe']} needs --decoder {probed}.")
    if decoder == "threshold" and options.keys() & SCHEDULE_OPTIONS:
        raise LownError(
            "--decoder threshold takes as many steps as it needs: drop --steps and --shift."
        )
    return options


def method_defaults(options: Mapping[str, Any]) -> dict[str, Any]:
    """The own options of the chosen decoder, pruner and cache."""
    return (
        DECODERS[options.get("decoder", "lown")]
        | PRUNERS.get(options.get("prune", ""), {})
        | CACHES[options.get("cache", "none")]
    )
