"""One engine on this machine, with the media workers that feed it."""

import threading
import time
from dataclasses import replace
from typing import Self

import torch

from lown_cli import machine
from lown_cli.engine import start
from lown_cli.engine.engine import Engine
from lown_cli.engine.job import Job
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import RecordError
from lown_cli.inputs.tasks import Task
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.prompt import Vocabulary
from lown_cli.results.result import Outcome, cost_of_try, failed, is_cut_off
from lown_cli.runtime.answering import Answering
from lown_cli.runtime.media_pool import MediaPool
from lown_cli.runtime.media_worker import Decoded
from lown_cli.runtime.ordering import Request, closed
from lown_cli.settings.resolve import longer


class LocalBackend:
    """The engine runs in whichever thread waits for a result, so Ctrl-C reaches it at once."""

    engines = 1

    def __init__(self, engine: Engine, vocabulary: Vocabulary, neighbours: int = 1) -> None:
        """`neighbours` is how many engines share this machine, this one included."""
        self._engine: Engine | None = engine
        self._vocabulary = vocabulary
        cores = max(1, machine.usable_cores() // neighbours)
        self._media = MediaPool(engine.network.config, cores, neighbours)
        # With each job: how long the engine stood idle while its media was read.
        self._in_flight: dict[Job, tuple[Request, Answering, float]] = {}
        self._turn = threading.Lock()

    @classmethod
    def load(
        cls,
        checkpoint: Checkpoint,
        device: torch.device,
        dtype: str,
        tuning: Tuning,
        neighbours: int = 1,
    ) -> Self:
        vocabulary = Vocabulary.of(checkpoint)
        engine = start.start_engine(checkpoint, vocabulary, device, dtype, tuning)
        return cls(engine, vocabulary, neighbours)

    def submit(self, request: Request) -> None:
        self._media.submit(request)

    def wait_for(self, request: Request) -> Outcome:
        return request.wait(self.advance, self._turn)

    def advance(self) -> None:
        """Takes in what is ready and runs one round. With nothing in flight, waits for a task."""
        if (engine := self._engine) is None:
            raise closed()
        self._drop_cancelled(engine)
        if engine.is_idle:
            self._admit(engine)
        while self._media.has_ready() and engine.has_room():
            self._admit(engine)
        for job in [] if engine.is_idle else engine.step():
            self._finish(engine, job)

    def drop_cancelled(self) -> None:
        if (engine := self._engine) and self._turn.acquire(blocking=False):
            try:
                self._drop_cancelled(engine)
            finally:
                self._turn.release()

    def close(self) -> None:
        self._engine = None
        self._media.close()

    def _drop_cancelled(self, engine: Engine) -> None:
        for job in [job for job, (request, *_) in self._in_flight.items() if request.is_cancelled]:
            engine.cancel(job)
            del self._in_flight[job]

    def _admit(self, engine: Engine) -> None:
        began, was_idle = time.perf_counter(), engine.is_idle
        request, reply = self._media.take()
        if request.is_cancelled:
            return
        if isinstance(reply, RecordError):
            request.outcome.set_result(failed(request.task, reply))
            return
        # Any longer wait was for a record to arrive.
        starved = min(time.perf_counter() - began, reply.seconds) * was_idle
        self._start(engine, request, request.task, reply, starved)

    def _start(
        self, engine: Engine, request: Request, task: Task, decoded: Decoded, starved: float
    ) -> None:
        try:
            answering = Answering(task, decoded, self._vocabulary)
            engine.add(answering.job)
            self._in_flight[answering.job] = request, answering, starved
        except RecordError as error:
            request.outcome.set_result(failed(task, error))

    def _finish(self, engine: Engine, job: Job) -> None:
        request, answering, starved = self._in_flight.pop(job)
        task = answering.task
        if job.error:
            request.outcome.set_result(failed(task, job.error))
            return
        answer = answering.answer(starved)
        if is_cut_off(answer) and (settings := longer(task.settings)):
            tries = [*task.shorter_tries, cost_of_try(answer)]
            again = replace(task, settings=settings, shorter_tries=tries)
            self._start(engine, request, again, answering.decoded, starved)
        else:
            inherited = len(request.task.shorter_tries)
            request.outcome.set_result(Outcome(answer, inherited_tries=inherited))
