"""Feeds tasks to a backend as they arrive, and gives their outcomes back in the same order."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol

from lown_cli.errors import LownError
from lown_cli.inputs.tasks import Task
from lown_cli.results.result import Outcome

# Behind a slow record, each engine's share of what may wait: results, and pictures held in memory.
MOST_WAITING, MOST_BYTES_WAITING = 1024, 256 * 2**20
_POLL_SECONDS = 0.2


@dataclass(eq=False)
class Request:
    """A task that a backend has been given."""

    task: Task
    # Set once the backend has taken the task up. No further record is read until then.
    started: threading.Event = field(default_factory=threading.Event)
    outcome: Future[Outcome] = field(default_factory=Future)
    is_cancelled: bool = False

    def cancel(self) -> None:
        """Any thread may call it. The backend drops the task when it next looks."""
        self.is_cancelled = True
        self.started.set()

    def wait(self, advance: Callable[[], None], turn: threading.Lock) -> Outcome:
        """Drives a backend until this is done. Another waiter may finish it during its own turn."""
        while not self.outcome.done():
            with turn:
                if not self.outcome.done():
                    advance()
        return self.outcome.result()


class Backend(Protocol):
    engines: int

    def submit(self, request: Request) -> None:
        """Returns at once. Any thread may call it."""

    def wait_for(self, request: Request) -> Outcome:
        """Raises `LownError` once the backend is closed."""

    def drop_cancelled(self) -> None:
        """Frees what cancelled requests hold, without waiting."""

    def close(self) -> None: ...


def closed() -> LownError:
    return LownError("The model has been closed.")


def in_order(
    work: Iterable[Task | Outcome], start_backend: Callable[[], Backend], is_closed: threading.Event
) -> Generator[Outcome, None, None]:
    """`work` may hold outcomes that are already known. No model is loaded until one is not."""
    work = iter(work)
    for first in work:
        if is_closed.is_set():
            raise closed()
        if isinstance(first, Task):
            yield from _through(start_backend(), chain([first], work), is_closed)
            return
        yield first


class _Due:
    """What has been read, and not yet given back. None marks the end."""

    def __init__(self, engines: int) -> None:
        self.pieces: deque[tuple[Request | Outcome | BaseException | None, int]] = deque()
        self.changed = threading.Condition()
        self.is_stopped = False
        self._engines, self._bytes = engines, 0

    def put(self, piece: Request | Outcome | BaseException | None, size: int = 0) -> bool:
        with self.changed:
            if not self.is_stopped:
                self.pieces.append((piece, size))
                self._bytes += size
                self.changed.notify_all()
            return not self.is_stopped

    def wait_for_room(self) -> bool:
        def has_room() -> bool:
            most, most_bytes = MOST_WAITING * self._engines, MOST_BYTES_WAITING * self._engines
            return self.is_stopped or (len(self.pieces) < most and self._bytes < most_bytes)

        with self.changed:
            self.changed.wait_for(has_room)
            return not self.is_stopped

    def pop(self) -> None:
        with self.changed:
            self._bytes -= self.pieces.popleft()[1]
            self.changed.notify_all()

    def stop(self) -> None:
        with self.changed:
            self.is_stopped = True
            self.changed.notify_all()
        while self.pieces:
            if isinstance(left := self.pieces.pop()[0], Request):
                left.cancel()


def _feed(backend: Backend, work: Iterator[Task | Outcome], due: _Due) -> None:
    try:
        for piece in work:
            if isinstance(piece, Task):
                request = Request(piece)
                # A PIL image is held twice: as our copy, and as the caller's own in `input`.
                size = sum(each.bytes_held * (1 + bool(each.image)) for each in piece.sources)
                if due.put(request, size):
                    backend.submit(request)
                    request.started.wait()
            else:
                due.put(piece)
            if not due.wait_for_room():
                return
        due.put(None)
    except BaseException as error:
        due.put(error)


def _through(
    backend: Backend, work: Iterator[Task | Outcome], is_closed: threading.Event
) -> Iterator[Outcome]:
    due = _Due(backend.engines)
    # Reading has a thread of its own, so that a pipe with nothing to say holds up no answer.
    threading.Thread(target=_feed, args=(backend, work, due), daemon=True).start()
    try:
        while not is_closed.is_set():
            with due.changed:
                if not due.changed.wait_for(lambda: due.pieces, _POLL_SECONDS):
                    continue
            if (head := due.pieces[0][0]) is None:
                return
            if isinstance(head, BaseException):
                raise head
            outcome = backend.wait_for(head) if isinstance(head, Request) else head
            due.pop()
            yield outcome
        raise closed()
    finally:
        due.stop()
        backend.drop_cancelled()
