"""Decodes media ahead of the engine, in processes that may hang or die without harm."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.models.config import Config
from lown_cli.runtime.media_worker import Loaded, Request, name_of
from lown_cli.runtime.ordering import Ticket

WORKER_PROGRAM = "from lown_cli.runtime.media_worker import serve; serve()"
MOST_AHEAD = 64
MOST_BYTES_AHEAD = 512 * 2**20


class Worker:
    """One process, started again whenever it has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_closed = False
        self._process = _spawn()

    def load(self, request: Request) -> Loaded | RecordError:
        # The second try tells a file that kills its reader from a reader that was killed.
        for _ in range(2):
            try:
                assert self._process.stdin and self._process.stdout
                pickle.dump(request, self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                status = self._restart()
            if request.video and request.reader == "auto":
                request = replace(request, reader="pyav")
            elif status == -signal.SIGALRM:
                break
        if status == -signal.SIGALRM:
            return RecordError(
                "media timed out", f"Reading {name_of(request)} passed its deadline."
            )
        return RecordError(
            "media reader crashed",
            f"The process reading {name_of(request)} died (status {status}).",
        )

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stop()

    def _restart(self) -> int:
        with self._lock:
            status = self._stop()
            if not self._is_closed:
                self._process = _spawn()
            return status

    def _stop(self) -> int:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()
        return self._process.wait()


def _spawn() -> subprocess.Popen[bytes]:
    # Not multiprocessing, which would run the caller's own script again in each worker.
    search_path = [*filter(None, sys.path), str(Path(__file__).parents[2])]
    return subprocess.Popen(
        [sys.executable, "-P", "-c", WORKER_PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path), "OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C is for the run to handle.
    )


class MediaPool:
    def __init__(self, config: Config, workers: int) -> None:
        self._config = config
        self._waiting: SimpleQueue[Ticket | None] = SimpleQueue()
        self._ready: SimpleQueue[tuple[Ticket, Loaded | RecordError]] = SimpleQueue()
        self._room = threading.Condition()
        self._bytes_ahead = 0
        self._is_closed = False
        self._workers = [Worker() for _ in range(workers)]
        for worker in self._workers:
            threading.Thread(target=self._serve, args=(worker,), daemon=True).start()

    def submit(self, ticket: Ticket) -> None:
        self._waiting.put(ticket)

    def has_ready(self) -> bool:
        return not self._ready.empty()

    def take(self) -> tuple[Ticket, Loaded | RecordError]:
        """Waits for the next task whose media has been read."""
        ticket, loaded = self._ready.get()
        with self._room:
            self._bytes_ahead -= _size(loaded)
            self._room.notify()
        return ticket, loaded

    def close(self) -> None:
        with self._room:
            self._is_closed = True
            self._room.notify_all()
        for worker in self._workers:
            self._waiting.put(None)
            worker.close()

    def _has_room(self) -> bool:
        return self._ready.qsize() < MOST_AHEAD and self._bytes_ahead < MOST_BYTES_AHEAD

    def _serve(self, worker: Worker) -> None:
        while ticket := self._waiting.get():
            with self._room:
                self._room.wait_for(lambda: self._is_closed or self._has_room())
            ticket.started.set()
            if self._is_closed:
                return
            task, settings = ticket.task, ticket.task.settings
            request = Request(
                self._config,
                task.images,
                task.video,
                settings.frames,
                settings.fps,
                settings.video_reader,
                limits.MEDIA_SECONDS,
                limits.DECORD_SECONDS,
            )
            loaded: Loaded | RecordError
            try:
                loaded = worker.load(request)
            except OSError as error:
                loaded = RecordError("media reader crashed", f"Cannot start a reader: {error}.")
            with self._room:
                self._bytes_ahead += _size(loaded)
                self._ready.put((ticket, loaded))


def _size(loaded: Loaded | RecordError) -> int:
    pictures = loaded.pictures if isinstance(loaded, Loaded) else []
    return sum(picture.pixels.nbytes for picture in pictures)
