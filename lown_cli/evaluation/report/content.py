"""Joins results files item by item, into the data that the page shows."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from lown_cli.errors import LownError
from lown_cli.evaluation.scoring import Scorer
from lown_cli.results.lines import read_results
from lown_cli.results.result import Answer, Result, device_seconds, error_of, is_answer, question_of

FAILED, DIFFERENT, WRONG, PLAIN = range(4)


class Cell(NamedTuple):
    """One run's result for one item. The page reads it as an array, which keeps the file small."""

    text: str
    full_passes: int | None  # None if it failed
    score: float | None
    looks: str  # for each word, 1 if it needed a FULL pass; empty without a trace


@dataclass(slots=True)
class Item:
    id: str
    question: str
    references: str
    media: list[str]
    is_video: bool
    cells: list[Cell | None]

    def rank(self) -> int:
        cells = list(filter(None, self.cells))
        if any(cell.full_passes is None for cell in cells):
            return FAILED
        if len({cell.text for cell in cells}) > 1:
            return DIFFERENT
        return WRONG if any(cell.score is not None and cell.score < 1 for cell in cells) else PLAIN


@dataclass
class Run:
    path: Path
    settings: dict[str, Any] = field(default_factory=dict)
    flops: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)


def gather(paths: Sequence[Path], scorer: Scorer) -> tuple[list[Run], list[Item]]:
    """Items come with failures first, then differences, then wrong answers."""
    runs, items = [Run(path) for path in paths], dict[tuple[str, int], Item]()
    for column, run in enumerate(runs):
        # Matched by the record itself, since ids may repeat or move.
        seen: Counter[str] = Counter()
        for result in read_results(run.path):
            record = json.dumps(result["input"], sort_keys=True)
            seen[record] += 1
            if (key := (record, seen[record])) not in items:
                items[key] = _item(result, scorer, len(runs))
            items[key].cells[column] = _cell(result, scorer)
            run.settings = run.settings or result["settings"]
            if is_answer(result):
                items[key].media = [str(file["path"]) for file in result["media"]]
                run.flops.append(result["flops"])
                run.seconds.append(device_seconds(result))
        if not seen:
            raise LownError(f"{run.path} holds no results.")
    return runs, sorted(items.values(), key=Item.rank)


def _item(result: Result, scorer: Scorer, columns: int) -> Item:
    record = result["input"]
    record = record if isinstance(record, dict) else {}
    question = question_of(result)
    references = " | ".join(scorer.references(result))
    is_video = bool(record.get("video"))
    return Item(str(result["id"]), str(question), references, [], is_video, [None] * columns)


def _cell(result: Result, scorer: Scorer) -> Cell:
    if not is_answer(result):
        return Cell(error_of(result) or "", None, 0.0, "")
    return Cell(result["answer"], result["full_passes"], scorer.score(result), _looks(result))


def _looks(result: Answer) -> str:
    if "trace" not in result:
        return ""
    looked = {slot for step in result["trace"] if step["full"] for slot in step["positions"]}
    tokens = result["tokens"]
    by_character = "".join("01"[slot in looked] * len(text) for slot, text in enumerate(tokens))
    # ASCII white space only, which Python and the page's script agree on.
    words = re.finditer(r"\S+", "".join(tokens), re.ASCII)
    return "".join(max(by_character[word.start() : word.end()]) for word in words)


def describe_runs(runs: list[Run], items: list[Item], metric: str) -> list[dict[str, Any]]:
    has_references = any(item.references for item in items)
    described = []
    for column, (run, name) in enumerate(zip(runs, _names(runs), strict=True)):
        pairs = [(cell, item.cells[0]) for item in items if (cell := item.cells[column])]
        if has_references:
            scores = [cell.score for cell, _ in pairs if cell.score is not None]
        else:
            scores = [
                cell.full_passes is not None and cell.text == first.text
                for cell, first in pairs
                if first
            ]
        passes = [cell.full_passes for cell, _ in pairs if cell.full_passes is not None]
        described.append(
            {
                "name": name,
                "file": run.path.name,
                "model": Path(run.settings["model"]).name,
                "items": len(pairs),
                "failed": len(pairs) - len(passes),
                "metric": metric if has_references else "agreement with the first",
                "quality": fmean(scores or [0]),
                "flops": fmean(run.flops or [0]),
                "seconds": fmean(run.seconds or [0]),
                "fullPasses": Counter(passes),
            }
        )
    return described


def _names(runs: list[Run]) -> list[str]:
    """The decoder, and whatever else differs from the first run."""
    first = runs[0].settings
    names = [
        " ".join(
            [str(run.settings["decoder"])]
            + [
                f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
                for key, value in run.settings.items()
                if value != first.get(key) and key not in ("decoder", "revision", "suffix")
            ]
        )
        for run in runs
    ]
    return [
        f"{name} ({run.path.name})" if names.count(name) > 1 else name
        for name, run in zip(names, runs, strict=True)
    ]
