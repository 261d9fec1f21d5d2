"""Guesses what a record's keys were meant for, to put in messages. Nothing is done on a guess."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from lown_cli.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from lown_cli.options import suggest


def keys_of(keys: Iterable[Any], *wanted: str) -> str:
    names = [str(key) for key in keys][:30]
    guesses = (
        f" Is {key!r} meant to be {name!r}?"
        for name in wanted
        for key in names
        # A longer name, such as question_id, is another thing and not a slip.
        if key != name and abs(len(key) - len(name)) <= 1 and suggest(key, [name])
    )
    listed = ", ".join(f"{key!r:.60}" for key in names) or "none"
    return f"Its keys are: {listed}.{next(guesses, '')}"


def question_hint(fields: Mapping[str, Any]) -> str:
    # A question is words, and most often ends in a question mark.
    merits = {
        key: (value.rstrip().endswith(("?", "\uff1f")), len(value.split()))
        for key, value in fields.items()
        if isinstance(value, str) and not _media_kind(value)
    }
    best = max(merits, key=merits.__getitem__, default=None)
    if best is None or merits[best] < (False, 2):
        return "Give --question or --question-key."
    return f"If {best!r:.60} holds the question, give --question-key {best!s:.60}."


def media_hint(fields: Mapping[str, Any]) -> str:
    for key, value in fields.items():
        if isinstance(value, Mapping) and "messages" in value:
            return (
                f"If {key!r:.60} holds a conversation, give --messages '{{{key!s:.60}.messages}}'."
            )
        if isinstance(value, str) and re.match(r"https?://", value):
            return f"{key!r:.60} is a URL, and nothing is fetched: img2dataset downloads them."
        if isinstance(value, str) and (kind := _media_kind(value)):
            return f"If {key!r:.60} names the file, give --{kind} '{{{key!s:.60}}}'."
    return "--image and --video make a path from its keys."


def choices_hint(fields: Any) -> str | None:
    """For a record that seems to have options which the model would not be shown."""
    keys = fields if isinstance(fields, Mapping) else {}
    listed = [key for key in ("candidates", "choices", "options") if keys.get(key)][:1]
    lettered = [key for key in keys if re.fullmatch(r"[A-Z]|option[ _]?\w", str(key))]
    if named := listed or lettered * (len(lettered) > 1):
        flags = " ".join(f"--choice '{{{key}}}'" for key in named)
        return f"The model is not shown the records' options. To choose among them, give {flags}."
    return None


def _media_kind(name: str) -> str | None:
    suffix = os.path.splitext(name)[1].lower()
    return "image" if suffix in IMAGE_SUFFIXES else "video" if suffix in VIDEO_SUFFIXES else None
