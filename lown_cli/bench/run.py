"""Measures the workloads: on the engine as tuned, on its default path, and on the baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any

import torch

from lown_cli.bench import hardware, photos
from lown_cli.bench.stand_in import LAYERS, random_network
from lown_cli.bench.stated_baseline import StatedBaseline
from lown_cli.bench.timing import Timer, Timing
from lown_cli.bench.workloads import MASK, WAYS, WORKLOADS, Workload
from lown_cli.engine.engine import Engine
from lown_cli.engine.start import check_tuning
from lown_cli.engine.tuning import Tuning
from lown_cli.terminal import say

CEILING_SECONDS = 4
CPU_STREAM = 4
# The baseline takes one item at a time, and is left out of streams with more kinds than this.
MOST_BASELINE_ITEMS = 8
Row = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    device: torch.device
    dtype: str
    layers: int
    tuning: Tuning
    items: int | None

    def workloads(
        self, names: Sequence[str], modes: Sequence[str], photo_count: int, *, compared: bool
    ) -> dict[str, Any]:
        check_tuning(self.tuning, self.device, self.dtype)
        ceiling = hardware.ceiling(self.device, self.dtype, CEILING_SECONDS)
        say(f"Ceiling: {ceiling / 1e12:.3g} TFLOP/s")
        report = self._heading() | {
            "ceiling_tflops": ceiling / 1e12,
            "photo_folder_busy_share": None,
        }
        families: dict[str, list[Row]] = {}
        for name in names:
            rows = families.setdefault(WORKLOADS[name].family, [])
            rows += [{"workload": name, "mode": mode} for mode in modes]
        # The engine as tuned goes first, since on a CPU peak memory is the whole process's.
        for family, rows in families.items():
            self._measure(family, rows, ceiling, report, photo_count)
            photo_count = 0
        default = Tuning(self.tuning.batch_size)
        for family, rows in families.items() if compared else ():
            if self.tuning != default:
                self._measure_default(self._engine(family, default), rows, ceiling)
            self._measure_baseline(family, rows, ceiling)
        return report | {"results": [row for rows in families.values() for row in rows]}

    def ways(self, mode: str) -> dict[str, Any]:
        """The worked item under each way of going faster."""
        tunings = {int8: replace(self.tuning, int8=int8, fp8=False) for int8 in (False, True)}
        for tuning in tunings.values():
            check_tuning(tuning, self.device, self.dtype)
        seconds = {
            way: each
            for tuning in tunings.values()
            for way, each in self._measure_ways(tuning, mode)
        }
        slowest = seconds[next(iter(WAYS))]
        rows = [
            {"way": way, "seconds_per_item": seconds[way], "speedup": slowest / seconds[way]}
            for way in WAYS
        ]
        return self._heading() | {"mode": mode, "results": rows}

    def _measure_ways(self, tuning: Tuning, mode: str) -> Iterator[tuple[str, float]]:
        timer = Timer(self._engine("llada-v", tuning))
        for way, (workload, int8) in WAYS.items():
            if int8 == tuning.int8:
                seconds = timer.time(self._items(workload, mode)).seconds
                say(f"{way}: {seconds:.3g} s an item")
                yield way, seconds

    def _heading(self) -> dict[str, Any]:
        note = "Random weights, replaying fixed patterns of passes: this says nothing of answers."
        if self.layers < LAYERS:
            note += (
                f" With {self.layers} layers of {LAYERS}, the head and the last layer's saving"
                " count for more than they would."
            )
        return {
            "hardware": hardware.describe(self.device),
            "torch": torch.__version__,
            "dtype": self.dtype,
            "layers": self.layers,
            **asdict(self.tuning),
            "note": note,
        }

    def _engine(self, family: str, tuning: Tuning) -> Engine:
        network = random_network(family, self.layers, self.device, self.dtype, tuning)
        return Engine(network, [MASK], tuning)

    def _items(self, workload: Workload, mode: str) -> list[Workload]:
        usual = workload.gpu_stream if self.device.type == "cuda" else CPU_STREAM
        return workload.items(mode, self.items or usual)

    def _measure(
        self, family: str, rows: list[Row], ceiling: float, report: Row, photo_count: int
    ) -> None:
        engine = self._engine(family, self.tuning)
        timer = Timer(engine)
        for row in rows:
            workload = WORKLOADS[row["workload"]]
            items = self._items(workload, row["mode"])
            timing = timer.time(items)
            _progress(row, "", timing.seconds)
            row |= {
                "items": len(items),
                "full_passes": workload.full_passes,
                "text_only_passes": workload.text_only_passes,
                "seconds_per_item": timing.seconds,
                "ceiling_share": timing.flops / timing.seconds / ceiling,
                "peak_memory_gib": hardware.peak_memory(self.device) / 2**30,
                "default_seconds_per_item": None,
                "default_ceiling_share": None,
                "gain_over_default": None,
                "baseline_seconds_per_item": None,
                "baseline_ceiling_share": None,
                "speedup": None,
            }
        if photo_count:
            report["photo_folder_busy_share"] = photos.busy_share(engine, photo_count)

    def _measure_default(self, engine: Engine, rows: list[Row], ceiling: float) -> None:
        timer = Timer(engine)
        for row in rows:
            timing = timer.time(self._items(WORKLOADS[row["workload"]], row["mode"]))
            seconds = timing.seconds
            _progress(row, ", default path", seconds)
            row["default_seconds_per_item"] = seconds
            row["default_ceiling_share"] = timing.flops / seconds / ceiling
            row["gain_over_default"] = seconds / row["seconds_per_item"]

    def _measure_baseline(self, family: str, rows: list[Row], ceiling: float) -> None:
        network = random_network(family, self.layers, self.device, self.dtype, None)
        timer = Timer(StatedBaseline(network, [MASK]))
        measured: dict[Workload, Timing] = {}
        for row in rows:
            own = WORKLOADS[row["workload"]]
            workload = WORKLOADS[own.compared_with or row["workload"]]
            items = workload.items(row["mode"], row["items"])
            if len(set(items)) <= MOST_BASELINE_ITEMS:
                for item in items:
                    # As for the engine, only the first item's shapes are warm.
                    if item not in measured:
                        measured[item] = timer.time([item], warm=item == items[0])
                timings = [measured[item] for item in items]
                seconds = fmean(timing.seconds for timing in timings)
                _progress(row, ", stated baseline", seconds)
                flops = fmean(timing.flops for timing in timings)
                row["baseline_seconds_per_item"] = seconds
                row["baseline_ceiling_share"] = flops / seconds / ceiling
                row["speedup"] = seconds / row["seconds_per_item"]


def _progress(row: Row, runner: str, seconds: float) -> None:
    say(f"{row['workload']}, {row['mode']}{runner}: {seconds:.3g} s an item")
