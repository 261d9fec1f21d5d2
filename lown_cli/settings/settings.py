"""Everything that can change an answer, with all defaults filled in."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from lown_cli import limits
from lown_cli.decoding.lown import Lown
from lown_cli.decoding.probes import PROBES
from lown_cli.decoding.rule import Rule
from lown_cli.engine.caches import Cache
from lown_cli.engine.pruning import Pruner
from lown_cli.options import option, options_of
from lown_cli.settings.fields import Fields
from lown_cli.settings.presets import PRESETS

FORMAT = 1
DEFAULT_LENGTH = 32
_SLOTS = {"high": limits.ANSWER_LENGTH}
_SECONDS = {"low": 0, "high": 10**7}

_of_answer = partial(option, group="The answer", of_task=True, per_record=True)
_of_clip = partial(option, group="Clips", of_task=True)
_for_speed = partial(option, group="Faster, with other answers")


@dataclass(frozen=True)
class Settings:
    model: str
    revision: str
    dtype: str
    fp8: bool = False
    int8: bool = False
    family: str | None = None

    preset: str | None = _of_answer(
        None, "A usual length, with words that ask for it.", choices=tuple(PRESETS), group="Common"
    )
    length: int = _of_answer(
        None,
        f"Slots in the answer. [default: {DEFAULT_LENGTH}; {PRESETS['detailed'].length} for "
        "captions; a small model's own]",
        group="Common",
        **_SLOTS,
    )
    max_length: int | None = _of_answer(
        None,
        "Run an answer that ran out of slots again at twice the length, up to this.",
        per_record=False,
        **_SLOTS,
    )
    steps: int = _of_answer(None, "Steps to fill the slots in. [default: the length]", **_SLOTS)
    # None only for a form that is filled as one block.
    block_length: int | None = _of_answer(
        None, "Fill blocks of this size from the left. [default: the length]", **_SLOTS
    )
    shift: float | None = _of_answer(
        None, "LaViDa's uneven schedule; below 1 fills more early.", low=0.01, high=100
    )
    stop: tuple[str, ...] = _of_answer(
        (), r"End the answer before this text; \n is a newline. Repeatable."
    )
    fill: str | None = _of_answer(None, "The answer's form, with gaps: 'Colour: [[colour:2]].'")
    system: str | None = _of_answer(None, "Another system prompt.")
    # Empty groups mark what only a record can set.
    choices: tuple[str, ...] = _of_answer((), "The options to choose from.", group="")

    frames: int = _of_clip(32, "Frames, evenly spaced.", high=limits.FRAMES, per_record=True)
    fps: float | None = _of_clip(None, "Sample at this rate, up to --frames.", low=0.001, high=1000)
    video_reader: str = _of_clip("auto", "The decoder.", choices=("auto", "decord", "pyav"))
    start: float | None = _of_clip(None, "Sample from here.", group="", per_record=True, **_SECONDS)
    end: float | None = _of_clip(None, "Sample up to here.", group="", per_record=True, **_SECONDS)

    max_looks: int | None = _for_speed(
        None, "Compute the visual rows in at most this many passes. Later ones reuse the last."
    )
    max_tiles: int | None = _for_speed(
        None, "Tile a picture on at most this many tiles. 0 gives the overview alone.", low=0
    )
    key_frames: bool = _for_speed(False, "Take the key frame nearest to each sampled moment.")
    probe: str | None = option(
        None,
        "Count how much the answer depends on the image: "
        + " or ".join(f"{name} (with {probe.follows})" for name, probe in PROBES.items())
        + ".",
        choices=tuple(PROBES),
        group="Methods",
    )

    decoder: Rule = field(default_factory=Lown)
    cache: Cache = field(default_factory=Cache)
    prune: Pruner | None = None
    # What the preset or the choices add to the question.
    suffix: str = ""
    fields: Fields = field(default_factory=Fields)
    # Records that have no question are asked for a caption.
    captioning: bool = False
    # The options as the user gave them. A record's own are laid over these, not over defaults.
    given: dict[str, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def as_json(self) -> dict[str, Any]:
        """As results record it. It is shared, so it must not be changed."""
        names = ("model", "revision", "dtype", "fp8", "int8", "family", *options_of(Settings))
        values = {name: getattr(self, name) for name in (*names, "suffix")}
        asked = self.fields.question
        values["question"] = asked if len(asked) > 1 else next(iter(asked), None)
        values["question_key"] = self.fields.question_key
        for name in ("decoder", "cache", "prune"):
            method = getattr(self, name)
            values |= {name: method.name, **method.settings} if method else {name: None}
        return {"format": FORMAT} | {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in values.items()
        }
