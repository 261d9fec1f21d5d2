"""Keeps workers fed, and runs a dead worker's records again. It knows nothing of Ray."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.tasks import Task
from lown_cli.results.result import Outcome, failed
from lown_cli.runtime.ordering import Request, closed
from lown_cli.terminal import say

# The last try is made alone, so that a record which kills its worker takes no other with it.
TRIES = 3
# A worker that dies this often, with no answer in between, is not started again.
MOST_DEATHS_IN_A_ROW = 8
# For the sake of shared media, a worker may hold this many more records than the least busy one.
MOST_LEAD = 8


class Remote(Protocol):
    """A worker process. Its futures raise if it dies."""

    def start(self) -> Future[LownError | None]: ...
    def answer(self, task: Task) -> Future[Outcome]: ...
    def cancel(self, answer: Future[Outcome]) -> None: ...
    def kill(self) -> None: ...


@dataclass(eq=False)
class _Seat:
    """What the dispatcher knows of one worker."""

    remote: Remote
    deaths: int
    is_ready: bool = False
    running: dict[Request, Future[Outcome]] = field(default_factory=dict)


class Dispatcher:
    """All state changes happen in the thread that waits, as events taken from one queue."""

    def __init__(self, spawn: Callable[[], Remote], workers: int, in_flight_each: int) -> None:
        self.engines = workers
        self._spawn, self._in_flight_each = spawn, in_flight_each
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._turn = threading.Lock()
        self._workers: list[_Seat] = []
        self._waiting: deque[Request] = deque()
        self._suspects: deque[Request] = deque()
        self._lost: Counter[Request] = Counter()
        self._last_sent: tuple[list[Hashable], _Seat | None] = [], None
        self._has_started = self._is_closed = False
        for _ in range(workers):
            self._add_worker(deaths=0)
        while not all(worker.is_ready for worker in self._workers):
            self._events.get()()
        self._has_started = True

    def submit(self, request: Request) -> None:
        self._events.put(partial(self._waiting.append, request))

    def wait_for(self, request: Request) -> Outcome:
        return request.wait(self._advance, self._turn)

    def drop_cancelled(self) -> None:
        if not self._is_closed and self._turn.acquire(blocking=False):
            try:
                self._drop_cancelled()
            finally:
                self._turn.release()
        else:
            self._events.put(self._drop_cancelled)

    def close(self) -> None:
        self._is_closed = True
        self._events.put(lambda: None)  # Wakes a waiter.
        for worker in self._workers:
            worker.remote.kill()

    def _advance(self) -> None:
        event = None if self._is_closed else self._events.get()
        if event is None or self._is_closed:
            raise closed()
        event()
        self._dispatch()

    def _drop_cancelled(self) -> None:
        for worker in self._workers:
            for request in [request for request in worker.running if request.is_cancelled]:
                worker.remote.cancel(worker.running.pop(request))
                del self._lost[request]

    def _add_worker(self, deaths: int) -> None:
        worker = _Seat(self._spawn(), deaths)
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
            # Questions about one file go to one worker, which then decodes it once.
            media = [source.identity for source in self._waiting[0].task.sources]
            last_media, last_worker = self._last_sent
            if media == last_media and last_worker and last_worker in shared:
                is_near = len(last_worker.running) < len(worker.running) + MOST_LEAD
                worker = last_worker if is_near and self._has_room(last_worker) else worker
            if not self._has_room(worker):
                break
            self._last_sent = media, worker
            self._send(worker, self._waiting.popleft())

    def _has_room(self, worker: _Seat) -> bool:
        return len(worker.running) < self._in_flight_each

    def _is_isolating(self, worker: _Seat) -> bool:
        return len(worker.running) == 1 and self._lost[next(iter(worker.running))] == TRIES - 1

    def _send(self, worker: _Seat, request: Request) -> None:
        request.started.set()
        if not request.is_cancelled:
            worker.running[request] = answer = worker.remote.answer(request.task)
            self._when_done(answer, partial(self._on_answer, worker, request))

    def _on_start(self, worker: _Seat, future: Future[LownError | None]) -> None:
        error = future.exception() or future.result()
        if error is None:
            worker.is_ready = True
        elif self._has_started:
            self._on_death(worker, error)
        else:
            raise LownError(f"A worker could not start: {_last_line(error)}")

    def _on_answer(self, worker: _Seat, request: Request, future: Future[Outcome]) -> None:
        if request not in worker.running:
            return  # It was cancelled, or its worker was given up for dead.
        if error := future.exception():
            self._on_death(worker, error)
            return
        del worker.running[request]
        worker.deaths = 0
        self._settle(request, future.result())

    def _on_death(self, worker: _Seat, error: BaseException) -> None:
        worker.remote.kill()
        self._workers.remove(worker)
        say(f"A worker died with {len(worker.running)} records in hand: {_last_line(error)}")
        for request in reversed(worker.running):
            self._lost[request] += 1
            if self._lost[request] == TRIES:
                cause = RecordError("worker died", f"Its worker died on each of {TRIES} tries.")
                self._settle(request, failed(request.task, cause))
            else:
                is_last_try = self._lost[request] == TRIES - 1
                (self._suspects if is_last_try else self._waiting).appendleft(request)
        worker.running.clear()
        if worker.deaths + 1 < MOST_DEATHS_IN_A_ROW:
            self._add_worker(worker.deaths + 1)
        elif not self._workers:
            raise LownError("Every worker keeps dying. Results already written are kept.")

    def _settle(self, request: Request, outcome: Outcome) -> None:
        del self._lost[request]
        request.outcome.set_result(outcome)


def _last_line(error: BaseException) -> str:
    return (str(error).strip() or repr(error)).splitlines()[-1][:500]
