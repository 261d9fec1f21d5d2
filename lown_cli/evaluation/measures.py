"""What a comparison keeps of each run, and the statistics between two runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from lown_cli.evaluation.scoring import Scorer
from lown_cli.limits import ANSWER_LENGTH
from lown_cli.results.result import Result, device_seconds, is_answer

RESAMPLES = 4000


@dataclass(frozen=True)
class Measures:
    """One value for each record, in input order. NaN marks a value that a record lacks."""

    answers: list[str | None]
    has_references: bool
    score: np.ndarray
    full_passes: np.ndarray
    flops: np.ndarray
    seconds: np.ndarray
    steps: np.ndarray
    blocks: np.ndarray

    @classmethod
    def of(cls, results: Iterable[Result], scorer: Scorer) -> "Measures":
        answers, rows, has_references = [], [], False
        for result in results:
            answers.append(result["answer"] if is_answer(result) else None)
            has_references = has_references or bool(scorer.references(result))
            rows.append((scorer.score(result), *_costs(result)))
        return cls(answers, has_references, *np.array(rows, float).reshape(-1, 6).T)


def _costs(result: Result) -> tuple[float | None, ...]:
    if not is_answer(result):
        return (None,) * 5
    trace, block_length = result["trace"], result["settings"]["block_length"] or ANSWER_LENGTH
    return (
        result["full_passes"],
        result["flops"],
        device_seconds(result),
        len(trace),
        len({step["positions"][0] // block_length for step in trace}),
    )


def contrast(run: Measures, baseline: Measures) -> dict[str, Any]:
    if baseline.has_references:
        scores = np.array([run.score, baseline.score])
    else:
        agrees = [
            (own is not None and own == theirs, theirs is not None)
            for own, theirs in zip(run.answers, baseline.answers, strict=True)
        ]
        scores = np.array(agrees, float).T
    own, theirs = scores[:, ~np.isnan(scores).any(axis=0)]
    # Costs compare only on records that both runs answered.
    both = ~np.isnan(run.flops + baseline.flops)

    def ratio(values: np.ndarray, base: np.ndarray) -> float | None:
        return float(values.sum() / base.sum()) if base.sum() else None

    return {
        "items": len(own),
        "failed": run.answers.count(None),
        "score": float(own.mean()),
        "difference": float((own - theirs).mean()),
        "difference_interval": paired_interval(own - theirs),
        "relative_quality": ratio(100 * own, theirs),
        "full_passes": ratio(run.full_passes[both], both),
        "flops_ratio": ratio(run.flops[both], baseline.flops[both]),
        "time_ratio": ratio(run.seconds[both], baseline.seconds[both]),
        "p95_seconds": float(np.percentile(run.seconds[both], 95)) if both.any() else None,
    }


def paired_interval(differences: np.ndarray) -> list[float]:
    """A 95% bootstrap interval for the mean. Resampling counts, not items, is quick at any size."""
    values, counts = np.unique(differences.round(3), return_counts=True)
    draws = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), RESAMPLES)
    return np.percentile(draws @ values / counts.sum(), [2.5, 97.5]).tolist()


def matching_rate(lown: Measures, baseline: Measures) -> float:
    """The `rate` at which `random` looks as often as LOWN. A block's first step always looks."""
    later_steps = np.nansum(baseline.steps - baseline.blocks)
    later_looks = np.nansum(lown.full_passes - lown.blocks)
    return round(min(1.0, float(later_looks / later_steps)), 3) if later_steps else 1.0


def average(rows: list[dict[str, Any]]) -> dict[str, float | None]:
    """One setting over several inputs. Capping stops a gain on one from hiding a loss."""

    def mean(key: str, cap: float = np.inf) -> float | None:
        values = [min(row[key], cap) for row in rows if row[key] is not None]
        return fmean(values) if values else None

    return {
        "relative_quality": mean("relative_quality"),
        "capped_relative_quality": mean("relative_quality", 100),
        "flops_ratio": mean("flops_ratio"),
        "time_ratio": mean("time_ratio"),
    }
