"""An answer's form: given text with gaps, as in "Colour: [[colour:2]]."."""

import re
from dataclasses import dataclass
from functools import lru_cache

from lown_cli import limits
from lown_cli.errors import LownError

_BRACKETED = re.compile(r"\[\[([^\[\]]*)\]\]")
_GAP = re.compile(r"\s*(\w[\w -]*?)\s*:\s*([0-9]{1,9})\s*")


@dataclass(frozen=True)
class Gap:
    name: str
    slots: int


@lru_cache(maxsize=256)
def parse_form(text: str) -> tuple[str | Gap, ...]:
    parts: list[str | Gap] = []
    position = 0
    for match in _BRACKETED.finditer(text):
        # Other doubled brackets, as in a nested JSON list, are given text.
        if gap := _GAP.fullmatch(match[1]):
            parts += [text[position : match.start()], Gap(gap[1], int(gap[2]))]
            position = match.end()
        elif re.fullmatch(r"\s*[^\W\d][\w -]*(:.*)?", match[1]):
            raise LownError(f"{match[0]:.60} is not a gap. Give a name and slots: [[colour:2]].")
    parts.append(text[position:])
    gaps = [part for part in parts if isinstance(part, Gap)]
    if not gaps or not all(gap.slots for gap in gaps):
        raise LownError("A form needs gaps of one slot or more, such as [[colour:2]].")
    if len({gap.name for gap in gaps}) < len(gaps):
        raise LownError("Each gap of a form needs a name of its own.")
    if sum(gap.slots for gap in gaps) > limits.ANSWER_LENGTH:
        raise LownError(f"A form's gaps may hold {limits.ANSWER_LENGTH:,} slots in all.")
    return tuple(filter(None, parts))


def gap_slots(text: str) -> int:
    return sum(part.slots for part in parse_form(text) if isinstance(part, Gap))
