"""Notices an answer that repeats a word or a phrase, as too many slots or too few steps cause."""

import re

# Scripts without spaces count by the character.
_WORD = re.compile(r"[\u0e00-\u0eff\u2e80-\ud7ff]|[^\W\u0e00-\u0eff\u2e80-\ud7ff]+")
_LONGEST_PHRASE = 24


def loops(text: str) -> bool:
    """One word four times in a row, or a longer phrase three times."""
    words = _WORD.findall(text.casefold())
    if len(words) - len(set(words)) < 3:
        return False
    for period in range(1, min(_LONGEST_PHRASE, len(words) // 3) + 1):
        repeats = bytes(map(str.__eq__, words, words[period:]))
        if b"\1" * max(3, 2 * period) in repeats:
            return True
    return False
