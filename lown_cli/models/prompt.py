"""Turns a question into prompt ids, and answer ids into text."""

import re
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from lown_cli.errors import LownError
from lown_cli.models import family

SYSTEM_PROMPT = (
    "You are a helpful language and vision assistant. You are able to understand the visual "
    "content that the user provides, and assist the user with a variety of tasks using natural "
    "language."
)
# A run of markers that opens or closes the question, or has a line to itself.
_RUN = r"<image>(?:[ \t]*<image>)*"
_PLACED_MARKERS = re.compile(rf"\A{_RUN}|(?<![^\n]){_RUN}(?=[ \t]*\r?\n)|{_RUN}\Z")
_SEPARATOR = re.compile(r"\A(?:[ \t]*\r?\n| )")


def split_question(question: str, pictures: int) -> list[str]:
    """The text before, between and after the pictures."""
    # Counting first keeps a question of a million markers from being searched at all.
    if question.count("<image>") < 1000:
        text, pieces, position = question.strip(), [], 0
        for run in _PLACED_MARKERS.finditer(text):
            pieces += [text[position : run.start()]] + [""] * (run[0].count("<image>") - 1)
            position = run.end()
        if len(pieces) == pictures:
            first, *rest = [*pieces, text[position:]]
            return [first, *(_SEPARATOR.sub("", piece) for piece in rest)]
    return [""] * pictures + [question.strip()]


class Vocabulary:
    """A checkpoint's tokenizer, with the chat template that all three families share."""

    def __init__(self, tokenizer: Tokenizer, model_family: family.Family) -> None:
        self._tokenizer = tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        ids = {name: self._special_id(name) for name in family.SPECIAL_TOKENS}
        # Users' text stays text: a special token's name is spelt out like any other word.
        tokenizer.add_special_tokens(list(ids))
        tokenizer.encode_special_tokens = True
        self.mask = ids[family.MASK]
        self.end_of_turn = ids[family.END_OF_TURN]
        self.stops_at_end_of_turn = model_family.stops_at_end_of_turn
        self.suppressed = [ids[name] for name in model_family.suppressed_tokens]

        def header(role: str) -> list[int]:
            return [ids[family.START_HEADER], *self.encode(role), ids[family.END_HEADER]]

        system = [*header("system"), *self.encode("\n\n" + SYSTEM_PROMPT), self.end_of_turn]
        self._opening = [ids[family.START_OF_TEXT], *system, *header("user")]
        self._closing = [self.end_of_turn, *header("assistant"), *self.encode("\n\n")]

    @classmethod
    def from_file(cls, path: Path, model_family: family.Family) -> "Vocabulary":
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # The library raises nothing narrower.
            raise LownError(f"Cannot read the tokenizer {path}: {error}.") from error
        return cls(tokenizer, model_family)

    def _special_id(self, name: str) -> int:
        token = self._tokenizer.token_to_id(name)
        if token is None:
            raise LownError(f"The checkpoint's tokenizer has no {name} token.")
        return token

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, tokens: Sequence[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=True)

    def spell(self, tokens: Sequence[int]) -> list[str]:
        """Each token's text. A character that spans tokens goes with the last of them."""
        stream = DecodeStream(skip_special_tokens=True)
        return [stream.step(self._tokenizer, token) or "" for token in tokens]

    def check_fits(self, embedding_rows: int) -> None:
        if (size := self._tokenizer.get_vocab_size()) > embedding_rows:
            raise LownError(f"The tokenizer has {size} ids, but the model embeds {embedding_rows}.")

    def prompt(self, question: str, pictures: int, suffix: str = "") -> list[list[int]]:
        """The prompt's ids, in pieces with one picture between each pair."""
        texts = split_question(question, pictures)
        texts[0] = "\n\n" + texts[0]
        texts[-1] += suffix
        pieces = [self.encode(text) for text in texts]
        pieces[0] = self._opening + pieces[0]
        pieces[-1] = pieces[-1] + self._closing
        return pieces
