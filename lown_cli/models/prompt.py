"""Turns a question into prompt ids, and answer ids into text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from lown_cli.errors import LownError, RecordError
from lown_cli.models import family
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.config import Config

SYSTEM_PROMPT = (
    "You are a helpful language and vision assistant. You are able to understand the visual "
    "content that the user provides, and assist the user with a variety of tasks using natural "
    "language."
)
# A run of markers that opens or closes the question, or has a line to itself.
_RUN = r"<image>(?:[ \t]*<image>)*"
_PLACED_MARKERS = re.compile(rf"\A{_RUN}|(?<![^\n]){_RUN}(?=[ \t]*\r?\n)|{_RUN}\Z")
_SEPARATOR = re.compile(r"\A(?:[ \t]*\r?\n| )")
# Some checkpoints mark these as special, but prompts and answers use them as text.
_TAGS = ("<think>", "</think>", "<answer>", "</answer>")


@dataclass(frozen=True, slots=True)
class Turn:
    role: str  # system, user or assistant
    pieces: tuple[str, ...]  # its text, with one picture between each pair


def after_pictures(pieces: Sequence[str]) -> list[str]:
    """The models' authors drop the newline or space that follows a picture's marker."""
    return [pieces[0], *(_SEPARATOR.sub("", piece) for piece in pieces[1:])]


def split_question(question: str, pictures: int) -> list[str]:
    """The text before, between and after the pictures."""
    # Counting first keeps a question of a million markers from being searched at all.
    if question.count("<image>") < 1000:
        text, pieces, position = question.strip(), [], 0
        for run in _PLACED_MARKERS.finditer(text):
            pieces += [text[position : run.start()]] + [""] * (run[0].count("<image>") - 1)
            position = run.end()
        if len(pieces) == pictures:
            return after_pictures([*pieces, text[position:]])
    return [""] * pictures + [question.strip()]


def check_length(config: Config, text_rows: int, visual_rows: int) -> None:
    if (rows := text_rows + visual_rows) > (limit := config.sequence_limit):
        raise RecordError(
            "prompt too long",
            f"The prompt has {rows:,} rows ({visual_rows:,} visual), past this model's limit of "
            f"{limit:,}. Use fewer frames or images, or a shorter question.",
        )


class Vocabulary:
    """A checkpoint's tokenizer, with the chat template that all three families share."""

    def __init__(self, tokenizer: Tokenizer, model_family: family.Family) -> None:
        self._tokenizer = tokenizer = _with_tags_as_text(tokenizer)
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

        # A gap inside a form may hold none of these, so that it is filled to its whole length.
        self.endings = tuple(ids.values())
        added = tokenizer.get_added_tokens_decoder()
        self.special = frozenset(number for number, token in added.items() if token.special)
        self.gap_marker = model_family.gap_marker
        self._start = ids[family.START_OF_TEXT]
        self._headers = {
            role: [ids[family.START_HEADER], *self.encode(role), ids[family.END_HEADER]]
            for role in ("system", "user", "assistant")
        }
        self._usual_system = self._turn(Turn("system", (SYSTEM_PROMPT,)))[0]
        self._closing = [*self._headers["assistant"], *self.encode("\n\n")]

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "Vocabulary":
        return cls.from_file(checkpoint.files.require("tokenizer.json"), checkpoint.config.family)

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
        return self.conversation([Turn("user", tuple(split_question(question, pictures)))], suffix)

    def conversation(
        self, turns: Sequence[Turn], suffix: str = "", system: str | None = None
    ) -> list[list[int]]:
        """The prompt's ids, in pieces with one picture between each pair."""
        opening = self._turn(Turn("system", (system.strip(),)))[0] if system else self._usual_system
        pieces = [[self._start, *opening]]
        for number, turn in enumerate(turns, 1):
            first, *rest = self._turn(turn, suffix * (number == len(turns)))
            pieces[-1] += first
            pieces += rest
        pieces[-1] += self._closing
        return pieces

    def show(self, prompt: Sequence[Sequence[int]]) -> list[str]:
        """Each piece as text, with its special tokens."""
        return [self._tokenizer.decode(piece, skip_special_tokens=False) for piece in prompt]

    def _turn(self, turn: Turn, suffix: str = "") -> list[list[int]]:
        texts = list(turn.pieces)
        texts[0] = "\n\n" + texts[0]
        texts[-1] += suffix
        pieces = [self.encode(text) for text in texts]
        pieces[0] = self._headers[turn.role] + pieces[0]
        pieces[-1].append(self.end_of_turn)
        return pieces


def _with_tags_as_text(tokenizer: Tokenizer) -> Tokenizer:
    added = tokenizer.get_added_tokens_decoder().values()
    if not any(token.special and token.content in _TAGS for token in added):
        return tokenizer
    described = json.loads(tokenizer.to_str())
    for token in described["added_tokens"]:
        token["special"] &= token["content"] not in _TAGS
    return Tokenizer.from_str(json.dumps(described))
