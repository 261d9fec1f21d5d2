"""The data that the page shows. Items and cells are arrays, which keeps the file small."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lown_cli.evaluation.measures import SIMILARITY, contrast
from lown_cli.evaluation.report.groups import Group, ReportItem
from lown_cli.evaluation.report.names import method_name, model_name, names_of
from lown_cli.evaluation.report.runs import FAILED, Line

# The confidence at which the page starts to call an answer doubtful. A reader can change it.
DOUBTFUL_BELOW = 0.5


@dataclass(slots=True)
class Row:
    trouble: tuple[float, ...]  # lower comes first
    shown: Line
    data: list[Any]


def describe(group: Group) -> dict[str, Any]:
    """Each run's figures, by the code that makes `compare`'s."""
    runs, baselines = [], _baselines(group)
    for column, (run, name) in enumerate(zip(group.runs, names_of(group.runs), strict=True)):
        against = {
            id(item.lines[column]): line.measure
            for item in group.items
            if column in item.lines and (line := item.lines.get(baselines[column]))
        }
        figures = contrast(run.measures, [against.get(id(line)) for line in run.lines])
        is_alone = baselines[column] == column and baselines.count(column) == 1
        if is_alone and run.measures.metric == SIMILARITY:
            figures |= {"score": None, "relative_quality": None}
        passes = Counter(each.full_passes for each in run.measures.items if each.text is not None)
        runs.append(
            figures
            | {"name": name, "file": run.path.name, "model": model_name(run)}
            | {"results": len(run.lines), "baseline": baselines[column], "passes": passes}
        )
    first = group.runs[0]
    return {"name": first.origin.source or str(first.path), "runs": runs}


def _baselines(group: Group) -> list[int]:
    """For each run: its comparison's baseline, or else any plain baseline, or else the first."""
    paths, methods = [run.path for run in group.runs], list(map(method_name, group.runs))
    usual = methods.index("baseline") if "baseline" in methods else 0
    return [
        paths.index(run.origin.baseline) if run.origin.baseline in paths else usual
        for run in group.runs
    ]


def rows_of(groups: Sequence[Group]) -> list[Row]:
    """Failures come first, then differences, wrong answers, cut-off or looping ones and doubts."""
    rows: list[Row] = []
    for number, group in enumerate(groups):
        baselines = _baselines(group)
        for item in group.items:
            line, likeness = item.shown, _likeness(item, baselines)
            cells = [
                _cell(item.lines[column], line, likeness.get(column)) if column in item.lines else 0
                for column in range(len(baselines))
            ]
            data = [number, len(rows), line.id, line.question, line.references, cells]
            rows.append(Row(_trouble(item, min(likeness.values(), default=1)), line, data))
    return sorted(rows, key=lambda row: row.trouble)


def _likeness(item: ReportItem, baselines: list[int]) -> dict[int, float]:
    """For answers that have no reference."""
    found = {
        column: line.measure.likeness(base.measure)
        for column, line in item.lines.items()
        if not line.references and (base := item.lines.get(baselines[column], line)) is not line
    }
    return {column: round(value, 3) for column, value in found.items() if value is not None}


def _cell(line: Line, shown: Line, likeness: float | None) -> list[Any]:
    score, passes = line.measure.score, line.measure.full_passes
    cell = [line.text, line.flags, passes, score and round(score, 4), line.confidence, likeness]
    is_asked_otherwise = line.question not in ("", shown.question) and not line.flags & FAILED
    if is_asked_otherwise:
        return [*cell, line.marks, line.question]
    return [*cell, line.marks] if line.marks else cell


def _trouble(item: ReportItem, likeness: float) -> tuple[float, ...]:
    lines = item.lines.values()
    if any(line.flags & FAILED for line in lines):
        return (0,)
    if len({line.text for line in lines}) > 1:
        return 1, likeness
    if any(line.measure.score is not None and line.measure.score < 1 for line in lines):
        return (2,)
    if any(line.flags for line in lines):
        return (3,)
    confidence = min((line.confidence for line in lines if line.confidence is not None), default=1)
    return (4, confidence) if confidence < DOUBTFUL_BELOW else (5,)
