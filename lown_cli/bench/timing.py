"""Times replayed items on the engine, or on the stated baseline."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lown_cli.bench import hardware
from lown_cli.bench.stand_in import make_job
from lown_cli.bench.stated_baseline import StatedBaseline
from lown_cli.bench.workloads import Workload
from lown_cli.engine.engine import Engine
from lown_cli.engine.job import Job
from lown_cli.engine.kernels import PASSES_TO_REPAY
from lown_cli.errors import LownError, RecordError


@dataclass(frozen=True)
class Timing:
    """For each item."""

    seconds: float
    flops: float  # as executed


class Timer:
    def __init__(self, runner: Engine | StatedBaseline) -> None:
        self._runner, self._device = runner, runner.network.device
        self._warm: set[Workload] = set()

    def time(self, items: Sequence[Workload], *, warm: bool = True) -> Timing:
        """The first item's shapes are warmed. Others' are new, as they would be in a real run."""
        if warm:
            self._warm_up(items[0])
        jobs = self._jobs(items)
        self._runner.executed_flops = 0
        hardware.reset_peak_memory(self._device)
        seconds = hardware.timed(partial(self._run, jobs), self._device)
        return Timing(seconds / len(jobs), self._runner.executed_flops / len(jobs))

    def _warm_up(self, item: Workload) -> None:
        if self._device.type == "cuda":
            # Until cuDNN has planned for the item's shapes.
            rehearsal, times = item, -(-(PASSES_TO_REPAY + 1) // item.full_passes)
        else:
            # A whole item takes minutes here, and one step is enough to claim the memory.
            shapes = item.family, item.media, item.text_rows, item.length
            rehearsal, times = replace(Workload(*shapes, 1, 1, 1), max_tiles=item.max_tiles), 1
        if rehearsal not in self._warm:
            self._warm.add(rehearsal)
            for _ in range(times):
                self._run(self._jobs([rehearsal]))

    def _jobs(self, items: Sequence[Workload]) -> list[Job]:
        return [make_job(item, self._runner.network, seed) for seed, item in enumerate(items)]

    def _run(self, jobs: list[Job]) -> None:
        if isinstance(self._runner, Engine):
            self._runner.encoder.forget()
            drain(self._runner, jobs)
        else:
            for job in jobs:
                self._runner.run(job)


def drain(engine: Engine, jobs: Iterable[Job]) -> None:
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
