"""One media worker, seen from outside: it may hang or die, and is then started again."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lown_cli.errors import RecordError
from lown_cli.runtime.media_worker import READY, Decoded, MediaOrder

WORKER_PROGRAM = "from lown_cli.runtime.media_worker import serve; serve()"


class MediaProcess:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_closed = False
        self._process, self._is_ready = _spawn(), False

    def wait_until_ready(self) -> None:
        """Returns too if it has died or been closed, which `decode` then deals with."""
        if not self._is_ready:
            self._is_ready = True
            with suppress(OSError, ValueError):
                assert self._process.stdout
                self._process.stdout.read(len(READY))

    def decode(self, order: MediaOrder) -> Decoded | RecordError:
        # The second try tells a file that kills its reader from a reader that was killed.
        for _ in range(2):
            # Made whole first, since half an order would put the pipe out of step.
            message = pickle.dumps(order, pickle.HIGHEST_PROTOCOL)
            self.wait_until_ready()
            try:
                assert self._process.stdin and self._process.stdout
                self._process.stdin.write(message)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                status = self._restart()
            except BaseException:
                self._restart()
                raise
            if order.sampling and order.sampling.reader == "auto":
                order = replace(order, sampling=replace(order.sampling, reader="pyav"))
            elif status == -signal.SIGALRM:
                break
        if status == -signal.SIGALRM:
            return RecordError("media timed out", f"Reading {order} passed its deadline.")
        died = f"The process reading {order} died (status {status})."
        return RecordError("media reader crashed", died)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stop()

    def _restart(self) -> int:
        with self._lock:
            status = self._stop()
            if not self._is_closed:
                self._process, self._is_ready = _spawn(), False
            return status

    def _stop(self) -> int:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()
        return self._process.wait()


def _spawn() -> subprocess.Popen[bytes]:
    # Not multiprocessing, which would run the caller's own script again in each worker.
    search_path = [*map(os.path.abspath, filter(None, sys.path)), str(Path(__file__).parents[2])]
    return subprocess.Popen(
        [sys.executable, "-P", "-c", WORKER_PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path), "OPENBLAS_NUM_THREADS": "1"},
        process_group=0,  # Ctrl-C is for the run to handle.
    )
