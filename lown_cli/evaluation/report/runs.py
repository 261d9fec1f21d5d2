"""Reads a results file into what the page needs of it."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from lown_cli.errors import LownError
from lown_cli.evaluation.folder import Provenance, provenance
from lown_cli.evaluation.letters import UNSPACED
from lown_cli.evaluation.measures import Measure, Measures
from lown_cli.evaluation.scoring import Scorer
from lown_cli.results.lines import read_results
from lown_cli.results.looping import loops
from lown_cli.results.result import (
    Answer,
    Media,
    Result,
    error_of,
    is_answer,
    is_clip,
    is_cut_off,
    question_of,
)

# Scripts without spaces are marked by the character.
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")
_SAMPLING = ("frames", "fps", "key_frames", "start", "end")
FAILED, CUT_OFF, LOOPS = 1, 2, 4


@dataclass(slots=True)
class Line:
    """One result."""

    id: str
    record: bytes  # a digest
    question: str
    references: str
    text: str  # the answer, or the error
    flags: int
    confidence: float | None = None
    marks: tuple[int, ...] = ()
    media: tuple[Media, ...] = ()
    sampling: dict[str, Any] | None = None  # for a clip
    measure: Measure = field(init=False)


class Run:
    def __init__(self, path: Path, asked: Scorer) -> None:
        self.path, self.lines = path, list[Line]()
        self.origin: Provenance = provenance(path, asked)
        self.settings: dict[str, Any] = {}
        try:
            self.measures = Measures.of(self._read(), self.origin.scorer)
        except (KeyError, TypeError, AttributeError) as error:
            raise LownError(f"Result {len(self.lines) + 1} of {path} is damaged.") from error
        if not self.lines:
            raise LownError(f"{path} holds no results.")
        for line, measure in zip(self.lines, self.measures.items, strict=True):
            line.measure = measure

    def _read(self) -> Iterator[Result]:
        for result in read_results(self.path):
            self.settings = self.settings or result["settings"]
            yield result
            self.lines.append(_line(result, self.origin.scorer))


def _line(result: Result, scorer: Scorer) -> Line:
    record = hashlib.sha256(json.dumps(result["input"], sort_keys=True).encode()).digest()[:12]
    start = (
        str(result["id"]),
        record,
        _asked(result),
        " | ".join(scorer.references(result["input"])),
    )
    if not is_answer(result):
        return Line(*start, error_of(result) or "", FAILED)
    text, settings = result["answer"], result["settings"]
    flags = CUT_OFF * is_cut_off(result) + LOOPS * loops(text)
    if "choice" in result:
        text = f"{result['choice']['letter']}. {text}"
    confidence = round(result["confidence"]["min"], 3) if "confidence" in result else None
    line = Line(*start, text, flags, confidence, _marks(result), tuple(result["media"]))
    if is_clip(result):
        line.sampling = {name: settings[name] for name in _SAMPLING if settings.get(name)}
    return line


def _asked(result: Result) -> str:
    turns = result.get("turns", []) if is_answer(result) else []
    if len(turns) > 1:
        question = "\n".join(f"{turn['role']}: {''.join(turn['text']).strip()}" for turn in turns)
    else:
        question = question_of(result)
    options = zip(ascii_uppercase, result["settings"].get("choices") or (), strict=False)
    return question + "".join(f"\n{letter}. {text}" for letter, text in options)


def _marks(answer: Answer) -> tuple[int, ...]:
    """Where each word starts and ends that has a token which a step with a FULL pass committed."""
    if "trace" not in answer or "choice" in answer:
        return ()
    tokens, text = answer["tokens"], answer["answer"]
    if (shift := "".join(tokens).find(text)) < 0:
        return ()
    looked = {slot for step in answer["trace"] if step["full"] for slot in step["positions"]}
    by_character = "".join("01"[slot in looked] * len(each) for slot, each in enumerate(tokens))
    edges: list[int] = []
    for word in _WORD.finditer(text):
        if "1" in by_character[shift + word.start() : shift + word.end()]:
            if edges and edges[-1] == word.start():
                edges[-1] = word.end()
            else:
                edges += word.span()
    return tuple(edges)
