"""Feeds tasks to a backend as they arrive, and gives their results back in the same order."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import chain
from queue import Queue
from typing import Protocol

from lown_cli.inputs.tasks import Task
from lown_cli.results.result import Result


@dataclass(eq=False)
class Ticket:
    task: Task
    # Set once the backend has taken the task up. No further record is read until then.
    started: threading.Event = field(default_factory=threading.Event)
    result: Future[Result] = field(default_factory=Future)
    is_abandoned: bool = False

    def wait(self, advance: Callable[[], None], turn: threading.Lock) -> Result:
        """Drives a backend until this is done. Another waiter may finish it during its own turn."""
        while not self.result.done():
            with turn:
                if not self.result.done():
                    advance()
        return self.result.result()


class Backend(Protocol):
    # How many results may wait behind a slow one.
    window: int

    def submit(self, ticket: Ticket) -> None:
        """Returns at once. Any thread may call it."""

    def wait_for(self, ticket: Ticket) -> Result: ...
    def close(self) -> None: ...


def in_order(
    work: Iterable[Task | Result], start_backend: Callable[[], Backend]
) -> Generator[Result, None, None]:
    """`work` may hold results that are already known. No model is loaded until one is not."""
    work = iter(work)
    for first in work:
        if isinstance(first, Task):
            yield from _through(start_backend(), chain([first], work))
            return
        yield first


def _through(backend: Backend, work: Iterator[Task | Result]) -> Iterator[Result]:
    due: Queue[Ticket | Result | BaseException | None] = Queue(backend.window)
    stopped = threading.Event()

    # Reading has a thread of its own, so that a pipe with nothing to say holds up no answer.
    def feed() -> None:
        try:
            for piece in work:
                if stopped.is_set():
                    return
                if isinstance(piece, Task):
                    ticket = Ticket(piece)
                    backend.submit(ticket)
                    due.put(ticket)
                    ticket.started.wait()
                else:
                    due.put(piece)
            due.put(None)
        except BaseException as error:
            due.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (head := due.get()) is not None:
            if isinstance(head, BaseException):
                raise head
            yield backend.wait_for(head) if isinstance(head, Ticket) else head
    finally:
        stopped.set()
        while not due.empty():
            if isinstance(left := due.get(), Ticket):
                left.is_abandoned = True
                left.started.set()
