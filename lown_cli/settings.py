"""Everything that can change an answer, with all defaults filled in."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from lown_cli.errors import LownError, RecordError
from lown_cli.models.config import Config
from lown_cli.options import OPTIONS, check_options, method_defaults, suggest
from lown_cli.presets import PRESETS

FORMAT = 1
DEFAULT_LENGTH = 32
RECORD_OPTIONS = ("length", "steps", "block_length", "shift", "frames")


@dataclass(frozen=True)
class Settings:
    model: str
    revision: str
    dtype: str
    fp8: bool = False
    decoder: str = "lown"
    length: int = DEFAULT_LENGTH
    steps: int = DEFAULT_LENGTH
    block_length: int = DEFAULT_LENGTH
    shift: float | None = None
    stop: list[str] = field(default_factory=list)
    preset: str | None = None
    suffix: str = ""
    question: str | None = None
    question_key: str = "question"
    frames: int = 32
    fps: float | None = None
    video_reader: str = "auto"
    prune: str | None = None
    cache: str = "none"
    probe: str | None = None
    # The own options of the decoder, the pruner and the cache.
    method: dict[str, Any] = field(default_factory=dict)
    # The budget as the user gave it: what they left out follows a record's own length.
    given_budget: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def as_json(self) -> dict[str, Any]:
        plain = [
            name for name in self.__dataclass_fields__ if name not in ("method", "given_budget")
        ]
        return {"format": FORMAT, **{name: getattr(self, name) for name in plain}, **self.method}

    def for_record(self, record: Any) -> "Settings":
        """These settings under the record's own `lown` key."""
        own = record.get("lown") if isinstance(record, Mapping) else None
        if own is None:
            return self
        try:
            if not isinstance(own, dict):
                raise LownError('"lown" must be an object, such as {"length": 16}.')
            for name in own:
                if name not in RECORD_OPTIONS:
                    raise LownError(
                        f'"lown" takes only {", ".join(RECORD_OPTIONS)}, not {name!r:.60}.'
                        + suggest(name, RECORD_OPTIONS)
                    )
            checked = {
                name: OPTIONS[name].check(f"lown.{name}", value)
                for name, value in own.items()
                if value is not None
            }
            budget = _budget(self.given_budget | checked, self.length, self.preset)
        except LownError as error:
            raise RecordError("bad record options", str(error)) from error
        return replace(self, **(checked | budget))


def resolve(
    base: Settings, config: Config, given: Mapping[str, Any], *, captioning: bool = False
) -> Settings:
    """`base` names the model. When captioning, a preset words the whole question instead."""
    options = check_options(given)
    method = {
        name: value
        for name, default in method_defaults(options).items()
        if (value := options.pop(name, default)) is not None
    }
    length = config.answer_length or (PRESETS["detailed"].length if captioning else DEFAULT_LENGTH)
    suffix = ""
    if preset := PRESETS.get(options.get("preset", "")):
        length = preset.length
        if not captioning or "question" in options:
            family = config.family
            suffix = preset.instruction + (
                family.reasoning_tag if preset.reasons else family.direct_tag
            )
    given_budget = {name: options[name] for name in _BUDGET if name in options}
    options |= _budget(given_budget, length, options.get("preset"))
    return replace(base, **options, suffix=suffix, method=method, given_budget=given_budget)


_BUDGET = ("length", "steps", "block_length")


def _budget(given: Mapping[str, Any], default_length: int, preset: str | None) -> dict[str, Any]:
    length = given.get("length", default_length)
    is_presets_own = preset is not None and length == PRESETS[preset].length
    steps = given.get("steps", PRESETS[preset].steps if preset and is_presets_own else length)
    block_length = given.get("block_length", length)
    if steps > length:
        raise LownError(f"The steps ({steps}) cannot exceed the length ({length}).")
    if length % block_length:
        raise LownError(f"The block length ({block_length}) must divide the length ({length}).")
    if steps % (blocks := length // block_length):
        raise LownError(f"The steps ({steps}) must divide evenly among the {blocks} blocks.")
    return dict(zip(_BUDGET, (length, steps, block_length), strict=True))
