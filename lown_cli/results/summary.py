"""Totals of a run, and their table."""

from array import array
from collections import Counter

import numpy as np
from rich.table import Table
from rich.text import Text

from lown_cli.results.result import Failure, Result, Reused, device_seconds


class Summary:
    def __init__(self) -> None:
        self.items = self.reused = self.out_of_length = 0
        self.failures: Counter[str] = Counter()
        # These count only what this run computed.
        self._totals: Counter[str] = Counter()
        self._latencies = array("f")
        self._busy_seconds = 0.0
        self._probe: Counter[str] = Counter()

    def add(self, result: Result) -> None:
        self.items += 1
        if isinstance(result, Failure):
            self.failures[result.cause] += 1
            return
        self.out_of_length += result["finish"] == "length"
        counts = result.get("probe", {})
        self._probe.update({name: count for name, count in counts.items() if name != "by_age"})
        if isinstance(result, Reused):
            self.reused += 1
            return
        for name in ("full_passes", "text_only_passes", "flops"):
            self._totals[name] += result[name]
        self._busy_seconds += device_seconds(result)
        self._latencies.append(result["seconds"]["latency"])

    def table(self, run_seconds: float, load_seconds: float) -> Table:
        totals = self._totals
        rows = [("Items", f"{self.items:,}")]
        if self.reused:
            rows.append(("  reused from an earlier run", f"{self.reused:,}"))
        rows.append(("Failures", f"{self.failures.total():,}"))
        rows += [(f"  {cause}", f"{count:,}") for cause, count in self.failures.most_common()]
        rows += [
            ("Ran out of length", f"{self.out_of_length:,}"),
            ("FULL passes", f"{totals['full_passes']:,}"),
            ("TEXT-ONLY passes", f"{totals['text_only_passes']:,}"),
            ("TFLOPs", figure(totals["flops"] / 1e12)),
            *self._probe_rates(),
        ]
        if self._latencies:
            median, slow = np.percentile(self._latencies, [50, 95])
            rows += [
                ("Median latency", f"{figure(median)} s"),
                ("95th-percentile latency", f"{figure(slow)} s"),
                ("Items per second", figure(len(self._latencies) / run_seconds)),
                ("Time in the model", f"{self._busy_seconds / run_seconds:.0%}"),
                ("Loading the model", f"{figure(load_seconds)} s"),
            ]
        table = Table(show_header=False)
        table.add_column()
        table.add_column(justify="right")
        for row in rows:
            table.add_row(*map(Text, row))
        return table

    def _probe_rates(self) -> list[tuple[str, str]]:
        rates = (
            ("Slots where TEXT-ONLY agrees", "agreeing_slots", "slots"),
            ("Steps that depend on the image", "dependent_steps", "steps"),
            ("Accepted tokens that FULL would change", "changed", "accepted"),
        )
        counts = self._probe
        return [
            (label, f"{counts[part] / counts[whole]:.1%}")
            for label, part, whole in rates
            if counts[whole]
        ]


def figure(value: float) -> str:
    """Three significant digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
