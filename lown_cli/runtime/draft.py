"""The answer's slots before decoding: all masks, or a form's given text with masks in its gaps."""

from typing import Any

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.models.prompt import Vocabulary
from lown_cli.settings.form import Gap, parse_form


class Draft:
    def __init__(self, vocabulary: Vocabulary, form: str | None, length: int) -> None:
        self._vocabulary, self._has_form = vocabulary, form is not None
        self._parts = parts = parse_form(form) if form else (Gap("", length),)
        self.is_closed = isinstance(parts[-1], str)
        self.tokens: list[int] = []
        self._starts: dict[Gap, int] = {}
        for number, part in enumerate(parts, 1):
            is_last = number == len(parts)
            if isinstance(part, str):
                # A word's token brings its own leading space, so the gap will supply this one.
                self.tokens += vocabulary.encode(part if is_last else part.removesuffix(" "))
                continue
            self._starts[part] = len(self.tokens)
            self.tokens += [vocabulary.mask] * part.slots
            if vocabulary.gap_marker is not None and not is_last:
                self.tokens.append(vocabulary.gap_marker)
        if self.is_closed:
            self.tokens.append(vocabulary.end_of_turn)
        if len(self.tokens) > limits.ANSWER_LENGTH:
            raise RecordError(
                "form too long",
                f"The form takes {len(self.tokens):,} slots, past the limit of "
                f"{limits.ANSWER_LENGTH:,}.",
            )

    @property
    def free_from(self) -> int:
        """The answer may stop from this slot on: that is, only in a gap that ends the form."""
        last = self._parts[-1]
        return len(self.tokens) if isinstance(last, str) else self._starts[last]

    def read(self, tokens: list[int], ending: str) -> dict[str, Any]:
        """The result's `answer` and `fields`. `ending` is the text of a gap that ends the form."""
        texts: list[str] = []
        fields = {}
        for number, part in enumerate(self._parts, 1):
            if isinstance(part, str):
                texts.append(part)
                continue
            start, is_last = self._starts[part], number == len(self._parts)
            text = (
                ending.rstrip()
                if is_last
                else self._vocabulary.decode(tokens[start : start + part.slots])
            )
            fields[part.name] = text.strip()
            follows_space = not texts or texts[-1].endswith(" ")
            texts.append(text.lstrip(" " if texts else None) if follows_space else text)
        return {"answer": "".join(texts)} | ({"fields": fields} if self._has_form else {})
