"""Questions with lettered options, about the demo model's pictures."""

from random import Random
from string import ascii_uppercase

from lown_cli.demo.pictures import COLOURS, DIRECTIONS, NUMBERS, VERDICTS
from lown_cli.settings.presets import PRESETS

INSTRUCTION = PRESETS["choice"].instruction
CHART_CHOICES = ("tallest", "shortest", "count", "height", "presence")
CLIP_CHOICES = ("direction", "colour")
_GROUPS = (tuple(COLOURS), NUMBERS, tuple(DIRECTIONS), VERDICTS)
OPTION_WORDS = [word for group in _GROUPS for word in group]
_STRANGERS = ("none", "sideways", "round", "not sure", "none of these", "all of the bars")


def spellings(word: str) -> tuple[str, str, str]:
    """As the model writes it, with a capital, and in digits if it is a number."""
    return word, word.capitalize(), str(NUMBERS.index(word) + 1) if word in NUMBERS else word


def plain_options(right: str, count: int, rng: Random) -> list[str]:
    """The right word among others of its kind, in any order. Yes and no are only ever two."""
    rivals = [word for group in _GROUPS if right in group for word in group if word != right]
    options = [right, *rng.sample(rivals, min(count - 1, len(rivals)))]
    return rng.sample(options, len(options))


def mixed_options(right: str, rng: Random) -> list[str]:
    """From two to eight, sometimes with words of other kinds, or that the model does not know."""
    count = rng.randint(2, 8)
    if rng.random() < 0.6:
        return plain_options(right, count, rng)
    options = plain_options(right, rng.randint(1, count), rng)
    others = [word for word in OPTION_WORDS if word not in options] + [*_STRANGERS] * 3
    options += rng.sample(others, count - len(options))
    return rng.sample(options, count)


def lettered(options: list[str]) -> str:
    """What follows the question."""
    lines = (f"\n{ascii_uppercase[place]}. {option}" for place, option in enumerate(options))
    return "".join(lines) + INSTRUCTION
