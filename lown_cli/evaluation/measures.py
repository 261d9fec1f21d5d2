"""What is kept of each run, and the statistics between two. `compare` and the report share them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from lown_cli.evaluation.metrics import similarity
from lown_cli.evaluation.scoring import Scorer, Scoresheet, written
from lown_cli.results.result import Answer, Result, device_seconds, is_answer

RESAMPLES = 4000
SIMILARITY = "similarity"


@dataclass(slots=True)
class Measure:
    """One result. Its costs include its shorter tries."""

    text: str | None = None  # None if it failed
    score: float | None = None
    full_passes: int = 0
    looks: int = 0
    flops: int = 0
    seconds: float = 0.0
    media_seconds: float = 0.0

    @classmethod
    def of(cls, answer: Answer) -> "Measure":
        def tried(key: str) -> Any:
            return sum(each[key] for each in answer.get("shorter_tries", ()))

        return cls(
            written(answer),
            full_passes=answer["full_passes"] + tried("full_passes"),
            looks=answer.get("looks", answer["full_passes"]),
            flops=answer["flops"] + tried("flops"),
            seconds=device_seconds(answer) + tried("seconds"),
            media_seconds=answer["seconds"]["load"],
        )

    def likeness(self, baseline: "Measure | None") -> float | None:
        if baseline is None or baseline.text is None:
            return None
        return 0.0 if self.text is None else similarity(self.text, baseline.text)


@dataclass(frozen=True)
class Measures:
    items: list[Measure]
    # `SIMILARITY` if no record has a reference.
    metric: str
    note: str = ""

    @classmethod
    def of(cls, results: Iterable[Result], scorer: Scorer) -> "Measures":
        sheet, items = Scoresheet(scorer), []
        for result in results:
            sheet.add(result)
            items.append(Measure.of(result) if is_answer(result) else Measure())
        if not sheet.has_references:
            return cls(items, SIMILARITY)
        for item, score in zip(items, sheet.scores(), strict=True):
            item.score = score
        return cls(items, sheet.metric, sheet.note)


def contrast(run: Measures, baseline: Sequence[Measure | None]) -> dict[str, Any]:
    """`baseline` has the baseline's result for each of the run's, or None."""
    pairs = list(zip(run.items, baseline, strict=True))
    if run.metric == SIMILARITY:
        scores = np.array([(own.likeness(base), 1) for own, base in pairs], float)
    else:
        scores = np.array([(own.score, base and base.score) for own, base in pairs], float)
    scored = scores[~np.isnan(scores[:, 0]), 0]
    own, theirs = scores[~np.isnan(scores).any(axis=1)].T
    answered = [item for item in run.items if item.text is not None]
    # Ratios count only records that both runs answered.
    both = [(a, b) for a, b in pairs if b and a.text is not None and b.text is not None]

    def mean(key: str) -> float | None:
        return fmean(getattr(item, key) for item in answered) if answered else None

    def ratio(key: str) -> float | None:
        # Media that was still in memory, as after the warm-up, took no time and tells nothing.
        spent = [pair for a, b in both if all(pair := (getattr(a, key), getattr(b, key)))]
        return sum(a for a, _ in spent) / sum(b for _, b in spent) if spent else None

    interval = None
    if all(a is b for a, b in pairs):
        interval = [0.0, 0.0]
    elif len(own):
        interval = paired_interval(own - theirs, can_gain=run.metric != SIMILARITY)
    seconds = [item.seconds for item in answered]
    return {
        "metric": run.metric,
        "items": len(scored),
        "failed": len(pairs) - len(answered),
        "score": float(scored.mean()) if len(scored) else None,
        "difference": float((own - theirs).mean()) if len(own) else None,
        "difference_interval": interval,
        "relative_quality": float(100 * own.sum() / theirs.sum()) if theirs.sum() else None,
        **{key: mean(key) for key in ("full_passes", "looks", "flops", "seconds")},
        "flops_ratio": ratio("flops"),
        "time_ratio": ratio("seconds"),
        "media_time_ratio": ratio("media_seconds"),
        "p95_seconds": float(np.percentile(seconds, 95)) if seconds else None,
    }


def paired_interval(differences: np.ndarray, *, can_gain: bool = True) -> list[float]:
    """A 95% bootstrap interval for the mean. Resampling counts, not items, is quick at any size.

    One whole loss and one whole gain are added to the urn. Otherwise three records that all agree
    would prove two settings equal; with them, n such records give the usual bound of 3 / n.
    """
    urn = np.append(differences.round(3), [-1, can_gain])
    values, counts = np.unique(urn, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(differences), counts / len(urn), RESAMPLES)
    return np.percentile(draws @ values / len(differences), [2.5, 97.5]).tolist()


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
