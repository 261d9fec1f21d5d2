"""Fills in what the user left out: for a run, for one record, and for a longer try."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lown_cli import limits
from lown_cli.errors import LownError, RecordError
from lown_cli.models.config import Config
from lown_cli.options import build, is_set, options_of, suggest
from lown_cli.settings.catalog import (
    CHOOSERS,
    OPTIONS,
    RECORD_OPTIONS,
    check_options,
    chosen_method,
)
from lown_cli.settings.fields import Fields
from lown_cli.settings.form import gap_slots, parse_form
from lown_cli.settings.presets import PRESETS
from lown_cli.settings.settings import DEFAULT_LENGTH, Settings

_BUDGET = ("length", "steps", "block_length")


def resolve(
    base: Settings, config: Config, given: Mapping[str, Any], *, captioning: bool = False
) -> Settings:
    """`base` names the model."""
    options = check_options(given)
    if (
        "fill" in options
        and "length" in options
        and options["length"] != gap_slots(options["fill"])
    ):
        raise LownError("A form's gaps set the length: drop --length.")
    settings = replace(
        base,
        **{kind: chosen_method(kind, options) for kind in CHOOSERS},
        family=config.family.name,
        fields=build(Fields, options),
        captioning=captioning,
    )
    own = {name: value for name, value in options.items() if name in options_of(Settings)}
    settings = _filled(settings, config, own)
    if settings.max_length and settings.max_length < settings.length:
        raise LownError(f"--max-length must be at least the length, {settings.length}.")
    return settings


def for_record(settings: Settings, config: Config, own: Mapping[str, Any]) -> Settings:
    """The settings under a record's own options, which are the value of its "lown" key."""
    if not own:
        return settings
    try:
        for name in own:
            if name not in RECORD_OPTIONS:
                raise LownError(
                    f'"lown" takes only {", ".join(RECORD_OPTIONS)}, not {name!r:.60}.'
                    + suggest(str(name), RECORD_OPTIONS)
                )
        checked = {
            name: OPTIONS[name].check(f"lown.{name}", value)
            for name, value in own.items()
            if is_set(value)
        }
        # A record's own preset or form brings its own budget, in place of the run's.
        outdated = _BUDGET if checked.keys() & {"preset", "fill"} else ()
        inherited = {name: value for name, value in settings.given.items() if name not in outdated}
        return _filled(settings, config, inherited | checked)
    except LownError as error:
        raise RecordError("bad record options", str(error)) from error


def longer(settings: Settings) -> Settings | None:
    """The next try for an answer that ran out of slots, if --max-length allows one."""
    if not settings.max_length or settings.choices or settings.max_length <= settings.length:
        return None
    old = settings.length
    length, block = min(2 * old, settings.max_length), settings.block_length
    fill = settings.fill
    if fill:
        last = parse_form(fill)[-1]
        if isinstance(last, str):
            return None
        fill = f"{fill[: fill.rindex('[[')]}[[{last.name}:{last.slots + length - old}]]"
    elif block == old:
        block = length
    elif block:
        length -= length % block
    if length <= old:
        return None
    # The slots filled by each step stay the same.
    steps = -(-settings.steps * length // old)
    return replace(settings, length=length, steps=steps, block_length=block, fill=fill)


def _filled(settings: Settings, config: Config, given: dict[str, Any]) -> Settings:
    family, preset = config.family, PRESETS.get(given.get("preset", ""))
    budget: dict[str, Any]
    if choices := given.get("choices"):
        if given.get("fill"):
            raise LownError("An answer takes either choices or a form.")
        if not 2 <= len(choices) <= limits.CHOICES:
            raise LownError(f"It takes 2 to {limits.CHOICES} choices, not {len(choices):,}.")
        preset = PRESETS["choice"]
        budget = {"length": preset.length, "steps": 1, "block_length": preset.length}
    else:
        usual = PRESETS["detailed"].length if settings.captioning else DEFAULT_LENGTH
        budget = _budget(
            settings, given, preset.length if preset else config.answer_length or usual
        )
    if given.get("start", 0) >= given.get("end", float("inf")):
        raise LownError("A clip's start must come before its end.")
    suffix, fields = "", settings.fields
    # A preset words a caption's whole question, so nothing is added to it.
    if preset and (choices or not settings.captioning or fields.question or fields.prompt):
        suffix = preset.instruction + (
            family.reasoning_tag if preset.reasons else family.direct_tag
        )
    return replace(settings, **given | budget, suffix=suffix, given=given)


def _budget(settings: Settings, given: Mapping[str, Any], usual_length: int) -> dict[str, Any]:
    form, preset = given.get("fill"), PRESETS.get(given.get("preset", ""))
    length = gap_slots(form) if form else given.get("length", usual_length)
    steps = given.get("steps", preset.steps if preset and length == preset.length else length)
    if not settings.decoder.follows_schedule:
        steps = length
    if form and len(parse_form(form)) > 1:
        # How given text falls into blocks depends on the tokenizer, so any size is taken.
        steps, block_length = min(steps, length), given.get("block_length")
        return {"length": length, "steps": steps, "block_length": block_length}
    block_length = given.get("block_length", length)
    if steps > length:
        raise LownError(f"The steps ({steps}) cannot exceed the length ({length}).")
    if length % block_length:
        raise LownError(f"The block length ({block_length}) must divide the length ({length}).")
    if steps % (blocks := length // block_length):
        raise LownError(f"The steps ({steps}) must divide evenly among the {blocks} blocks.")
    return {"length": length, "steps": steps, "block_length": block_length}
