"""When a stored answer can stand for a new one: exactly when the model would see the same thing."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lown_cli.decoding.rules import RULES
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.tasks import own_options
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.prompt import split_question
from lown_cli.results.result import Answer, question_of
from lown_cli.settings.catalog import OPTIONS, SCHEDULE_OPTIONS
from lown_cli.settings.resolve import for_record
from lown_cli.settings.settings import Settings

# The model never sees these, or sees them only through another key.
_UNSEEN = {"format", "model", "family", "preset", "max_length", "question", "question_key"}
_OF_CLIPS = {"key_frames", *(name for name, option in OPTIONS.items() if option.group == "Clips")}
_OF_LONGER_TRY = ("length", "steps", "block_length", "fill")

# Each turn's role, and its text between the pictures.
Turns = tuple[tuple[str, tuple[str, ...]], ...]


def turns_of(answer: Answer) -> Turns:
    if "turns" in answer:
        return tuple((turn["role"], tuple(turn["text"])) for turn in answer["turns"])
    return (("user", tuple(split_question(question_of(answer), len(answer["media"])))),)


class Sight:
    """Reduces recorded settings to what the model sees of them."""

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        self._checkpoint, self._settings = checkpoint, settings
        # Most lines repeat their neighbour's settings, so the last result is remembered.
        self._last: tuple[Any, int] = None, 0
        self._last_checked: Any = None

    def key(self, recorded: Mapping[str, Any], is_clip: bool) -> int:
        last = self._last
        if last[0] != (recorded, is_clip):
            seen = self._seen(recorded)
            shown = sorted(item for item in seen.items() if is_clip or item[0] not in _OF_CLIPS)
            self._last = last = (recorded, is_clip), hash((is_clip, repr(shown)))
        return last[1]

    def check(self, answer: Answer, path: Path) -> None:
        """Refuses an answer that this run's settings would not give for its record."""
        recorded, tries = answer["settings"], answer.get("shorter_tries")
        try:
            own = own_options(answer["input"].get("lown"))
            # Choices and a conversation's system text come from records, which may have changed.
            own |= {"choices": recorded.get("choices")}
            own |= {"system": recorded.get("system")} if "turns" in answer else {}
            if (checked := (recorded, own, bool(tries))) == self._last_checked:
                return
            wanted = for_record(self._settings, self._checkpoint.config, own).as_json
        except RecordError:
            checked, wanted = None, self._settings.as_json
        there, here = self._seen(recorded), self._seen(wanted)
        names = [name for name in here | there if there.get(name) != here.get(name)]
        if tries and tries[0]["length"] == wanted["length"]:
            names = [name for name in names if name not in _OF_LONGER_TRY]
        if names:
            names += [name for name in ("model", "preset") if recorded.get(name) != wanted[name]]
            differences = "; ".join(
                f"{name} is {json.dumps(recorded.get(name))} there, "
                f"{json.dumps(wanted.get(name))} here"
                for name in names
            )
            raise LownError(f"{path} holds results of other settings: {differences}.")
        self._last_checked = checked

    def _seen(self, recorded: Mapping[str, Any]) -> dict[str, Any]:
        rule = RULES.get(recorded.get("decoder", ""))
        unused = SCHEDULE_OPTIONS if rule and not rule.follows_schedule else ()
        # A key that an earlier release did not write counts as not set.
        seen = {
            name: value
            for name, value in recorded.items()
            if not (value is None or value is False or value == [])
            and name not in _UNSEEN
            and name not in unused
        }
        if "fill" in seen:
            seen["family"] = recorded.get("family")
        if self._checkpoint.is_revision(seen.get("revision")):
            seen["revision"] = self._checkpoint.revision
        return seen
