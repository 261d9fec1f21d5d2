"""Picks the fastest setting whose quality is shown to stay near the baseline's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lown_cli.evaluation.measures import average
from lown_cli.evaluation.methods import Method, label


@dataclass(frozen=True)
class Candidate:
    method: Method
    # What `contrast` gave on each input.
    rows: Sequence[dict[str, Any]]

    @property
    def time(self) -> float:
        return average(list(self.rows))["time_ratio"] or math.inf

    def gain(self, end: int) -> float:
        """One end of the interval, on the input where it is lowest."""
        return min((row["difference_interval"] or (-1, 1))[end] for row in self.rows)


def verdict(candidates: Sequence[Candidate], tolerance: float) -> tuple[Method | None, str]:
    """The baseline comes first. The method is None if the records cannot tell."""
    baseline, *others = candidates
    if (lowest := min(row["score"] or 0 for row in baseline.rows)) < tolerance:
        return None, (
            f"The baseline scores only {lowest:.1%}, so even wrong answers would be within the "
            "tolerance. Check --metric and the references."
        )
    within = f"within {100 * tolerance:g} points of the baseline"
    open_to_doubt = sorted(
        (each for each in others if each.gain(1) >= -tolerance), key=lambda each: each.time
    )
    shown = [each for each in open_to_doubt if each.gain(0) >= -tolerance]
    best = min([baseline, *shown], key=lambda each: each.time)
    faster = [each for each in open_to_doubt if each.time < best.time]
    if best is baseline and open_to_doubt and (faster or not shown):
        least = math.ceil(3 / tolerance)
        return None, (
            f"There are too few records to tell whether any setting stays "
            f"{within}. That takes {least:,} records even if no answer changes, and more if some "
            "do. Add records, or raise --tolerance."
        )
    if best is baseline:
        return best.method, f"No faster setting stays {within}. Keep it, or raise --tolerance."
    text = f"The fastest setting {within} is {label(best.method)}, at {best.time:.2f} of its time."
    if faster:
        text += f" More records could tell whether {label(faster[0].method)}, a faster one, is too."
    return best.method, text
