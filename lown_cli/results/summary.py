"""Totals of a run, and their table."""

from array import array
from collections import Counter

import numpy as np
from rich.table import Table
from rich.text import Text

from lown_cli.results.looping import loops
from lown_cli.results.result import Outcome, device_seconds, is_answer, is_clip, is_cut_off
from lown_cli.terminal import duration, figure

# Waiting for media is worth a word from this share of the run, and this many seconds.
_STARVED_SHARE, _STARVED_SECONDS = 0.1, 1


class Summary:
    def __init__(self) -> None:
        self.items = self.reused = self.out_of_length = self.looping = 0
        self.failures: Counter[str] = Counter()
        self._reused_seconds = 0.0
        self._probe: Counter[str] = Counter()
        # These count only what this run computed.
        self._totals: Counter[str] = Counter()
        self._latencies = array("f")
        self._busy_seconds = self._starved_seconds = 0.0
        self._has_clips = False

    @property
    def computed(self) -> int:
        return len(self._latencies)

    def add(self, outcome: Outcome) -> None:
        self.items += 1
        if not is_answer(answer := outcome.result):
            self.failures[outcome.cause or ""] += 1
            return
        self.out_of_length += is_cut_off(answer)
        self.looping += loops(answer["answer"])
        if counts := answer.get("probe"):
            self._probe.update({name: count for name, count in counts.items() if name != "by_age"})
        if outcome.stored is not None:
            self.reused += 1
            self._reused_seconds += device_seconds(answer)
            return
        tries = answer.get("shorter_tries", [])[outcome.inherited_tries :]
        for name in ("full_passes", "text_only_passes", "flops"):
            self._totals[name] += answer[name] + sum(each[name] for each in tries)
        self._busy_seconds += device_seconds(answer) + sum(each["seconds"] for each in tries)
        self._starved_seconds += answer["seconds"].get("starved", 0)
        self._has_clips |= is_clip(answer)
        self._latencies.append(answer["seconds"]["latency"])

    def table(self, run_seconds: float, load_seconds: float) -> Table:
        totals = self._totals
        rows = [("Items", f"{self.items:,}")]
        if self.reused:
            rows.append(("  reused from an earlier run", f"{self.reused:,}"))
        rows.append(("Failures", f"{self.failures.total():,}"))
        rows += [(f"  {cause}", f"{count:,}") for cause, count in self.failures.most_common()]
        rows += [
            ("Ran out of length", f"{self.out_of_length:,}"),
            ("Looping on a word or phrase", f"{self.looping:,}"),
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
                ("Items per second", figure(self.computed / run_seconds)),
                ("Time in the model", f"{self._busy_seconds / run_seconds:.0%}"),
                ("Time waiting for media", f"{self._starved_seconds / run_seconds:.0%}"),
                ("Loading the model", f"{figure(load_seconds)} s"),
            ]
        return plain_table(rows)

    def advice(self, run_seconds: float) -> list[str]:
        if self._starved_seconds < max(_STARVED_SECONDS, _STARVED_SHARE * run_seconds):
            return []
        remedy = (
            "Give the job more cores, or try --key-frames, fewer --frames or smaller clips."
            if self._has_clips
            else "Give the job more cores, or keep smaller pictures on a faster disk."
        )
        return [f"The model waited for media for {duration(self._starved_seconds)}. {remedy}"]

    def forecast(self, items: int | None, run_seconds: float) -> list[str]:
        """How long that many would take, at this pilot's pace."""
        if not (self.computed or self.reused):
            return []
        each = run_seconds / self.computed if self.computed else self._reused_seconds / self.reused
        if items is None:
            return [f"At this pace, every 10,000 items would take about {duration(each * 10_000)}."]
        whole = f"the whole input ({items:,} items)"
        return [f"At this pace, {whole} would take about {duration(each * items)}."]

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


def plain_table(rows: list[tuple[str, str]]) -> Table:
    table = Table(show_header=False)
    table.add_column()
    table.add_column(justify="right")
    for row in rows:
        table.add_row(*map(Text, row))
    return table
