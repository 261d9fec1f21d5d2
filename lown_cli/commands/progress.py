"""Shows how far a run has come: as a bar on a terminal, and elsewhere as a line now and then."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Self

from tqdm import tqdm

from lown_cli.results.summary import Summary
from lown_cli.terminal import duration, figure, say

LOG_SECONDS = 30


class Progress:
    def __init__(
        self, summary: Summary, count: Callable[[], int | None], *, results_on_terminal: bool
    ) -> None:
        """`count` may take a moment, so it is called only if there is something to show."""
        self._summary, self._count = summary, count
        self._ended = threading.Event()
        # When the first computed result came, and how many items there were by then.
        self._first: tuple[float, int] | None = None
        self.skipped: Callable[[], int] = lambda: 0
        # Results that go to the terminal are their own sign of progress.
        has_bar = sys.stderr.isatty() and not results_on_terminal
        self._bar = tqdm(total=count(), unit="item", leave=False) if has_bar else None
        if not sys.stderr.isatty():
            threading.Thread(target=self._log, daemon=True).start()

    def update(self) -> None:
        if self._first is None and self._summary.computed:
            self._first = time.monotonic(), self._summary.computed
        if self._bar is not None:
            self._bar.update(self._done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._bar is not None:
            self._bar.close()

    @property
    def _done(self) -> int:
        return self._summary.items + self.skipped()

    def _log(self) -> None:
        if self._ended.wait(LOG_SECONDS):
            return
        total = self._count()
        while not self._ended.is_set():
            say(self._line(total))
            self._ended.wait(LOG_SECONDS)

    def _line(self, total: int | None) -> str:
        summary, done = self._summary, self._done
        parts = [f"{done:,} of {max(total, done):,} items" if total else f"{done:,} items"]
        if failures := summary.failures.total():
            parts.append(f"{failures:,} failed")
        if self._first and (computed := summary.computed - self._first[1]):
            rate = computed / (time.monotonic() - self._first[0])
            parts.append(f"{figure(rate)} items/s")
            parts += [f"about {duration(max(0, total - done) / rate)} left"] if total else []
        return f"{time.strftime('%H:%M:%S')} {', '.join(parts)}"
