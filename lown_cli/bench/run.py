"""Measures the workloads, on the engine and then on the stated baseline."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import cycle, islice
from statistics import fmean
from typing import Any

import torch

from lown_cli.bench import machine, photos
from lown_cli.bench.stand_in import LAYERS, make_job, random_network
from lown_cli.bench.stated_baseline import StatedBaseline
from lown_cli.bench.workloads import MASK, WARM_UP, WORKLOADS
from lown_cli.engine.engine import Engine
from lown_cli.engine.job import Job
from lown_cli.engine.start import check_tuning, prepare
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import LownError, RecordError
from lown_cli.terminal import say

CEILING_SECONDS = 4
CPU_STREAM = 2
Media = tuple[int, int] | int


@dataclass(frozen=True)
class Bench:
    device: torch.device
    dtype: str
    layers: int
    tuning: Tuning
    workloads: Sequence[str]
    modes: Sequence[str]
    items: int | None
    photos: int
    with_baseline: bool

    def run(self) -> dict[str, Any]:
        check_tuning(self.tuning, self.device, self.dtype)
        ceiling = machine.ceiling(self.device, self.dtype, CEILING_SECONDS)
        say(f"Ceiling: {ceiling / 1e12:.3g} TFLOP/s")
        report: dict[str, Any] = {
            "hardware": machine.describe(self.device),
            "torch": torch.__version__,
            "dtype": self.dtype,
            "layers": self.layers,
            **asdict(self.tuning),
            "note": self._note(),
            "ceiling_tflops": ceiling / 1e12,
            "photo_folder_busy_share": None,
            "results": [],
        }
        families = dict.fromkeys(WORKLOADS[name].family for name in self.workloads)
        # The engine goes first, since on a CPU peak memory is the whole process's.
        for family in families:
            self._measure_engine(family, ceiling, report)
        for family in families if self.with_baseline else ():
            self._measure_baseline(family, ceiling, report["results"])
        return report

    def _note(self) -> str:
        note = "Random weights, replaying fixed patterns of passes: this says nothing of answers."
        if self.layers < LAYERS:
            note += (
                f" With {self.layers} layers of {LAYERS}, the last layer's saving flatters the"
                " ratio: compare the two shares of the ceiling too."
            )
        return note

    def _media(self, name: str, mode: str) -> list[Media]:
        workload = WORKLOADS[name]
        count = self.items or (workload.gpu_stream if self.device.type == "cuda" else CPU_STREAM)
        media = workload.media if mode == "mixed" else workload.media[:1]
        return list(islice(cycle(media), 1 if mode == "alone" else count))

    def _cases(self, family: str) -> Iterator[tuple[str, str]]:
        names = [name for name in self.workloads if WORKLOADS[name].family == family]
        return ((name, mode) for name in names for mode in self.modes)

    def _measure_engine(self, family: str, ceiling: float, report: dict[str, Any]) -> None:
        network = random_network(family, self.layers, self.device, self.dtype)
        engine, config = Engine(prepare(network, self.tuning), [MASK], self.tuning), network.config
        _drain(engine, [make_job(WARM_UP, WARM_UP.media[0], config, 0)])
        for name, mode in self._cases(family):
            workload, media = WORKLOADS[name], self._media(name, mode)
            jobs = [make_job(workload, own, config, seed) for seed, own in enumerate(media)]
            engine.encoder.forget()
            engine.executed_flops = 0
            machine.reset_peak_memory(self.device)
            seconds = machine.timed(partial(_drain, engine, jobs), self.device)
            say(f"{name}, {mode}: {seconds / len(jobs):.3g} s an item")
            report["results"].append(
                {
                    "workload": name,
                    "mode": mode,
                    "items": len(jobs),
                    "full_passes": workload.full_passes,
                    "text_only_passes": workload.text_only_passes,
                    "seconds_per_item": seconds / len(jobs),
                    "ceiling_share": engine.executed_flops / seconds / ceiling,
                    "peak_memory_gib": machine.peak_memory(self.device) / 2**30,
                    "baseline_seconds_per_item": None,
                    "baseline_ceiling_share": None,
                    "speedup": None,
                }
            )
        if self.photos and report["photo_folder_busy_share"] is None:
            report["photo_folder_busy_share"] = photos.busy_share(engine, self.photos)

    def _measure_baseline(self, family: str, ceiling: float, rows: list[dict[str, Any]]) -> None:
        network = random_network(family, self.layers, self.device, self.dtype)
        baseline = StatedBaseline(network, [MASK])
        baseline.run(make_job(WARM_UP, WARM_UP.media[0], network.config, 0))
        # It takes one item at a time, so each distinct item is timed once: (seconds, FLOPs).
        measured: dict[tuple[str, Media], tuple[float, int]] = {}
        for row in (row for row in rows if WORKLOADS[row["workload"]].family == family):
            name = WORKLOADS[row["workload"]].compared_with or row["workload"]
            items = [(name, media) for media in self._media(row["workload"], row["mode"])]
            for item in items:
                if item not in measured:
                    job = make_job(WORKLOADS[name], item[1], network.config, 0)
                    baseline.executed_flops = 0
                    seconds = machine.timed(partial(baseline.run, job), self.device)
                    measured[item] = seconds, baseline.executed_flops
                    say(f"{name}, {item[1]}, stated baseline: {seconds:.3g} s")
            seconds, flops = map(fmean, zip(*(measured[item] for item in items), strict=True))
            row["baseline_seconds_per_item"] = seconds
            row["baseline_ceiling_share"] = flops / seconds / ceiling
            row["speedup"] = seconds / row["seconds_per_item"]


def _drain(engine: Engine, jobs: list[Job]) -> None:
    waiting = deque(jobs)
    try:
        while waiting or not engine.is_idle:
            while waiting and engine.has_room():
                engine.add(waiting.popleft())
            for finished in engine.step():
                if finished.error:
                    raise finished.error
    except RecordError as error:
        raise LownError(f"The benchmark cannot go on: {error}") from error
