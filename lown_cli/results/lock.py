"""Keeps two runs from writing one results file."""

import errno
import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from lown_cli.errors import LownError

_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)
HEARTBEAT_SECONDS = 10
# A lock file that another machine has not touched for this long was left by a killed run.
STALE_SECONDS = 120


class Lock(ExitStack):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._has_lock_file = path, False

    def hold(self, file: BinaryIO) -> None:
        """Locks the results file, or a draft that is about to take its place."""
        if self._has_lock_file:
            return
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.callback(os.close, os.dup(file.fileno()))
        except BlockingIOError:
            raise busy(self._path) from None
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            self.enter_context(_lock_file(self._path))
            self._has_lock_file = True


def busy(path: Path) -> LownError:
    return LownError(f"Another run is writing {path}. Wait for it, or give another --out.")


@contextmanager
def _lock_file(path: Path) -> Iterator[None]:
    """For file systems that have no flock, as on some clusters."""
    lock, released = path.with_name(f".{path.name}.lock"), threading.Event()
    with suppress(FileNotFoundError):
        if _is_stale(lock):
            lock.unlink()
    try:
        with lock.open("x") as file:
            file.write(f"{os.getpid()} {socket.gethostname()}")
    except FileExistsError:
        hint = f"If that run was killed, its lock lapses within {STALE_SECONDS} seconds."
        raise LownError(f"{busy(path)} {hint}") from None

    def beat() -> None:
        while not released.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                os.utime(lock)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        released.set()
        lock.unlink(missing_ok=True)


def _is_stale(lock: Path) -> bool:
    process, _, host = lock.read_text().partition(" ")
    if host == socket.gethostname() and process.isdecimal():
        return not psutil.pid_exists(int(process))
    return time.time() - lock.stat().st_mtime > STALE_SECONDS
