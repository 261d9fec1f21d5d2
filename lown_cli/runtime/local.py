"""One engine on this machine, with the media workers that feed it."""

import os
import threading

import torch

from lown_cli.engine import start
from lown_cli.engine.engine import Engine
from lown_cli.engine.job import Job
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import RecordError
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.prompt import Vocabulary
from lown_cli.results.result import Result
from lown_cli.runtime.answers import Answer
from lown_cli.runtime.media_pool import MediaPool
from lown_cli.runtime.ordering import Ticket

MOST_MEDIA_WORKERS = 8


class LocalBackend:
    """The engine runs in whichever thread waits for a result, so Ctrl-C reaches it at once."""

    window = 1024

    def __init__(self, engine: Engine, vocabulary: Vocabulary, engines: int = 1) -> None:
        """`engines` is how many share this machine's cores."""
        self._engine, self._vocabulary = engine, vocabulary
        workers = (os.cpu_count() or 1) // (2 * engines)
        self._media = MediaPool(engine.network.config, min(max(workers, 1), MOST_MEDIA_WORKERS))
        self._in_flight: dict[Job, tuple[Ticket, Answer]] = {}
        self._turn = threading.Lock()

    @classmethod
    def load(
        cls,
        checkpoint: Checkpoint,
        device: torch.device,
        dtype: str,
        tuning: Tuning,
        engines: int = 1,
    ) -> "LocalBackend":
        tokenizer = checkpoint.files.require("tokenizer.json")
        vocabulary = Vocabulary.from_file(tokenizer, checkpoint.config.family)
        return cls(
            start.start_engine(checkpoint, vocabulary, device, dtype, tuning), vocabulary, engines
        )

    def submit(self, ticket: Ticket) -> None:
        self._media.submit(ticket)

    def wait_for(self, ticket: Ticket) -> Result:
        return ticket.wait(self.advance, self._turn)

    def advance(self) -> None:
        """Takes in what is ready and runs one round. With nothing in flight, waits for a task."""
        if self._engine.is_idle:
            self._admit()
        while self._media.has_ready() and self._engine.has_room():
            self._admit()
        if self._engine.is_idle:
            return
        for finished in self._engine.step():
            ticket, answer = self._in_flight.pop(finished)
            error = finished.error
            result = ticket.task.failure(error) if error else answer.result(finished.account)
            ticket.result.set_result(result)

    def close(self) -> None:
        self._media.close()

    def _admit(self) -> None:
        ticket, loaded = self._media.take()
        if ticket.is_abandoned:
            return
        try:
            if isinstance(loaded, RecordError):
                raise loaded
            answer = Answer(ticket.task, loaded, self._vocabulary)
            job = answer.job()
            self._engine.add(job)
            self._in_flight[job] = ticket, answer
        except RecordError as error:
            ticket.result.set_result(ticket.task.failure(error))
