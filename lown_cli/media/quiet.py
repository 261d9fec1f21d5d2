"""Keeping native libraries' complaints off the terminal."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2
_redirecting = threading.RLock()


@contextmanager
def muted_stderr() -> Iterator[None]:
    """Discard what the process writes to stderr: libtiff and decord bypass `sys.stderr`."""
    with _redirecting, open(os.devnull, "wb") as sink:
        saved = os.dup(_STDERR)
        try:
            os.dup2(sink.fileno(), _STDERR)
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
