"""Keeping native libraries' complaints off the terminal."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

_STDERR = 2
_redirecting = threading.RLock()


@contextmanager
def muted_stderr() -> Iterator[IO[bytes]]:
    """Send the process's stderr to a scratch file: libtiff and decord bypass `sys.stderr`."""
    with _redirecting, tempfile.TemporaryFile() as sink:
        saved = os.dup(_STDERR)
        try:
            os.dup2(sink.fileno(), _STDERR)
            yield sink
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
