"""Keeps workers fed, and runs a dead worker's records again. It knows nothing of Ray."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.tasks import Task
from lown_cli.results.result import Result
from lown_cli.runtime.ordering import Ticket
from lown_cli.terminal import say

# The last try is made alone, so that a record which kills its worker takes no other with it.
TRIES = 3
# A worker that dies this often, with no answer in between, is not started again.
MOST_DEATHS_IN_A_ROW = 8


class Remote(Protocol):
    """A worker process. Its futures raise if it dies."""

    def start(self) -> Future[LownError | None]: ...
    def answer(self, task: Task) -> Future[Result]: ...
    def kill(self) -> None: ...


@dataclass(eq=False)
class _Worker:
    remote: Remote
    deaths: int
    is_ready: bool = False
    running: dict[Ticket, None] = field(default_factory=dict)  # an ordered set


class Dispatcher:
    """All state changes happen in the thread that waits, as events taken from one queue."""

    def __init__(self, spawn: Callable[[], Remote], workers: int, in_flight_each: int) -> None:
        self.window = 1024 * workers
        self._spawn, self._in_flight_each = spawn, in_flight_each
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._turn = threading.Lock()
        self._workers: list[_Worker] = []
        self._waiting: deque[Ticket] = deque()
        self._suspects: deque[Ticket] = deque()
        self._lost: Counter[Ticket] = Counter()
        self._has_started = False
        for _ in range(workers):
            self._add_worker(deaths=0)
        while not all(worker.is_ready for worker in self._workers):
            self._events.get()()
        self._has_started = True

    def submit(self, ticket: Ticket) -> None:
        self._events.put(partial(self._waiting.append, ticket))

    def wait_for(self, ticket: Ticket) -> Result:
        return ticket.wait(self._advance, self._turn)

    def close(self) -> None:
        for worker in self._workers:
            worker.remote.kill()

    def _advance(self) -> None:
        self._events.get()()
        self._dispatch()

    def _add_worker(self, deaths: int) -> None:
        worker = _Worker(self._spawn(), deaths)
        self._workers.append(worker)
        self._when_done(worker.remote.start(), partial(self._on_start, worker))

    def _when_done(self, future: Future, handle: Callable[[Future], None]) -> None:
        future.add_done_callback(lambda _: self._events.put(partial(handle, future)))

    def _dispatch(self) -> None:
        ready = [worker for worker in self._workers if worker.is_ready]
        for worker in ready:
            if self._suspects and not worker.running:
                self._send(worker, self._suspects.popleft())
        # While suspects wait, no worker is given more, so that one comes free.
        shared = [worker for worker in ready if not self._is_isolating(worker)]
        while shared and self._waiting and not self._suspects:
            worker = min(shared, key=lambda worker: len(worker.running))
            if len(worker.running) >= self._in_flight_each:
                break
            self._send(worker, self._waiting.popleft())

    def _is_isolating(self, worker: _Worker) -> bool:
        return len(worker.running) == 1 and self._lost[next(iter(worker.running))] == TRIES - 1

    def _send(self, worker: _Worker, ticket: Ticket) -> None:
        ticket.started.set()
        if not ticket.is_abandoned:
            worker.running[ticket] = None
            self._when_done(
                worker.remote.answer(ticket.task), partial(self._on_answer, worker, ticket)
            )

    def _on_start(self, worker: _Worker, future: Future[LownError | None]) -> None:
        error = future.exception() or future.result()
        if error is None:
            worker.is_ready = True
        elif self._has_started:
            self._on_death(worker, error)
        else:
            raise LownError(f"A worker could not start: {_last_line(error)}")

    def _on_answer(self, worker: _Worker, ticket: Ticket, future: Future[Result]) -> None:
        if ticket not in worker.running:
            return  # Its worker has been given up for dead, and the record sent elsewhere.
        if error := future.exception():
            self._on_death(worker, error)
            return
        del worker.running[ticket]
        worker.deaths = 0
        self._settle(ticket, future.result())

    def _on_death(self, worker: _Worker, error: BaseException) -> None:
        worker.remote.kill()
        self._workers.remove(worker)
        say(f"A worker died with {len(worker.running)} records in hand: {_last_line(error)}")
        for ticket in reversed(worker.running):
            self._lost[ticket] += 1
            if self._lost[ticket] == TRIES:
                cause = RecordError("worker died", f"Its worker died on each of {TRIES} tries.")
                self._settle(ticket, ticket.task.failure(cause))
            else:
                is_last_try = self._lost[ticket] == TRIES - 1
                (self._suspects if is_last_try else self._waiting).appendleft(ticket)
        worker.running.clear()
        if worker.deaths + 1 < MOST_DEATHS_IN_A_ROW:
            self._add_worker(worker.deaths + 1)
        elif not self._workers:
            raise LownError("Every worker keeps dying. Results already written are kept.")

    def _settle(self, ticket: Ticket, result: Result) -> None:
        del self._lost[ticket]
        ticket.result.set_result(result)


def _last_line(error: BaseException) -> str:
    return (str(error).strip() or repr(error)).splitlines()[-1][:500]
