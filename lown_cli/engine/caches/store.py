"""Decides which rows of a pass are computed, and which are read from stored keys and values."""

from collections.abc import Callable

from torch import Tensor

from lown_cli.decoding.passes import Pass
from lown_cli.engine.span import Prompt, Span


class Store:
    """One item's cache for one kind of pass. A planned round that fails can be retried."""

    def __init__(self, kind: str, refresh: int, allocate: Callable[[int], Tensor]) -> None:
        self._kind, self._refresh, self._allocate = kind, refresh, allocate
        self._store: Tensor | None = None
        self._built_by: Pass | None = None

    def extents(self, request: Pass, prompt_rows: int) -> list[tuple[int, int]]:
        """The start and stop of each span that the pass needs."""
        end = prompt_rows + len(request.tokens)
        if self._kind == "none" or request.is_probe:
            return [(0, end)]
        if self._kind == "prefix":
            # The prompt is run alone, so its stored rows never see the answer.
            return [(0, prompt_rows)] * self._is_stale(request) + [(prompt_rows, end)]
        return [(0 if self._is_stale(request) else prompt_rows + request.block_start, end)]

    def plan(self, request: Pass, prompt: Prompt) -> list[Span]:
        store = None
        if self._kind != "none" and not request.is_probe:
            if self._store is None:
                self._store = self._allocate(len(prompt.positions))
            store = self._store
        extents = self.extents(request, prompt.rows.shape[0])
        return [Span(request, prompt, start, stop, store) for start, stop in extents]

    def note_done(self, span: Span) -> None:
        if span.store is not None and span.start == 0:
            self._built_by = span.request

    def discard(self) -> None:
        self._store = self._built_by = None

    def _is_stale(self, request: Pass) -> bool:
        if self._built_by is None:
            return True
        return self._kind == "fast-dllm" and (
            request.block_start != self._built_by.block_start
            or request.step - self._built_by.step >= self._refresh
        )
