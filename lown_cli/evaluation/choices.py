"""Finds a question's options, and which of them an answer or a reference means."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from lown_cli.evaluation.letters import USUAL_LETTERS, choice_letter, named_letter
from lown_cli.evaluation.metrics import contains
from lown_cli.inputs.sources import listed
from lown_cli.results.result import Answer, question_of

# The ways in which a reference can name an option. A tie between two goes to the earlier.
READINGS = ("letter", "text", "index")
_LETTERED = re.compile(r"(?m)^\s*\(?([A-Z])[.):]\s+(.+)$")
_BRACKETED = re.compile(r"\(([A-Z])\)\s*(.+?)(?=[,;]?\s*\([A-Z]\)|\n|\Z)")


def options_of(answer: Answer) -> list[str]:
    """Those given by --choice, or else listed in the question, or else held by the record."""
    if given := answer["settings"].get("choices"):
        return given
    for pattern in (_LETTERED, _BRACKETED):
        found = pattern.findall(question_of(answer))
        if len(found) > 1 and ascii_uppercase.startswith("".join(letter for letter, _ in found)):
            return [text for _, text in found]
    return _held_by(answer["input"])[: len(ascii_uppercase)]


def _held_by(record: Mapping[str, Any]) -> list[str]:
    lists = [listed(record.get(key)) for key in ("candidates", "choices", "options", "option")]
    columns = sorted(key for key in record if re.fullmatch(r"[A-Z]|option[ _]?\w", key))
    lists.append(listed([record[key] for key in columns]))
    return next(([str(each) for each in found] for found in lists if len(found) > 1), [])


def meant_by(reference: str, options: Sequence[str]) -> dict[str, int]:
    """The option's place under each of the `READINGS` that fits. Indices count from 0."""
    letter = named_letter(reference)
    places = {
        "letter": ascii_uppercase.index(letter) if letter else None,
        "text": _place_of_text(reference, options),
        "index": int(reference) if re.fullmatch(r"[0-9]{1,2}", reference) else None,
    }
    count = len(options) or len(ascii_uppercase) * bool(letter)
    return {name: at for name, at in places.items() if at is not None and at < count}


def chosen_by(answer: Answer, text: str, options: Sequence[str]) -> int | None:
    """`text` is the part of the answer that is scored."""
    if "choice" in answer:
        return ascii_uppercase.index(answer["choice"]["letter"])
    letters = ascii_uppercase[: len(options)] or USUAL_LETTERS
    letter, place = choice_letter(text, letters), _place_of_text(text, options)
    if place is not None and not (letter and named_letter(text)):
        return place
    if letter:
        return letters.index(letter)
    named = [at for at, option in enumerate(options) if contains(text, _plain(option) or option)]
    return named[0] if len(named) == 1 else None


def _place_of_text(text: str, options: Sequence[str]) -> int | None:
    if text in options:
        return options.index(text)
    plain = _plain(text)
    return next((at for at, option in enumerate(options) if _plain(option) == plain), None)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).removesuffix(".")
