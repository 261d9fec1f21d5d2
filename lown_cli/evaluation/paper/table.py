"""Sets a method's scores against a baseline's, by the paper's arithmetic."""

from pathlib import Path
from statistics import fmean
from typing import Any

from lown_cli.errors import LownError
from lown_cli.evaluation.measures import Measures, contrast
from lown_cli.evaluation.paper.reported import IMAGE_BENCHMARKS, REPORTED, VIDEO_BENCHMARKS
from lown_cli.evaluation.paper.runs import read_costs, read_scores

_AVERAGED = ("relative", "flops_ratio", "time_ratio", "paper_relative", "paper_flops_ratio")


def relative(benchmark: str, score: float, baseline: float) -> float | None:
    # CapArena's scores are margins, and can be negative.
    if benchmark == "CapArena":
        return 100 + score - baseline
    return 100 * score / baseline if baseline else None


def paper_table(baseline: Path, method: Path, family: str) -> dict[str, Any]:
    theirs, own = read_scores(baseline, family), read_scores(method, family)
    their_costs, own_costs = read_costs(baseline), read_costs(method)
    rows: list[dict[str, Any]] = []
    for name in (*IMAGE_BENCHMARKS, *VIDEO_BENCHMARKS):
        if name in theirs and name in own:
            costs, paper = {}, REPORTED[family].get(name)
            if answers := own_costs[name]:
                run = Measures(list(answers.values()), "cost")
                costs = contrast(run, list(map(their_costs[name].get, answers)))
            rows.append(
                {"benchmark": name, "baseline": theirs[name], "method": own[name]}
                | {"relative": relative(name, own[name], theirs[name])}
                | {key: costs.get(key) for key in ("flops_ratio", "time_ratio")}
                | {
                    "paper_baseline": paper and paper.baseline,
                    "paper_lown": paper and paper.lown,
                    "paper_relative": paper and relative(name, paper.lown, paper.baseline),
                    "paper_flops_ratio": paper and paper.flops_ratio,
                }
            )
    if not rows:
        raise LownError(f"{baseline} and {method} have no benchmark in common.")
    # The paper keeps video in a table of its own.
    kind = IMAGE_BENCHMARKS if rows[0]["benchmark"] in IMAGE_BENCHMARKS else VIDEO_BENCHMARKS
    averaged = [row for row in rows if row["benchmark"] in kind and row["relative"] is not None]

    def mean(key: str, cap: float = float("inf")) -> float | None:
        values = [row[key] for row in averaged]
        return fmean(min(each, cap) for each in values) if values and None not in values else None

    return {
        "model": family,
        "benchmarks": rows,
        "average": {key: mean(key) for key in _AVERAGED},
        "capped_average": {key: mean(key, 100) for key in ("relative", "paper_relative")},
        "left_out": [name for name in kind if name not in [row["benchmark"] for row in averaged]],
    }
