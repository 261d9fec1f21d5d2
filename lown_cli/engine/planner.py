"""Decides which rows of an item's passes are computed, and which are read from stored keys."""

from lown_cli.decoding.passes import Pass
from lown_cli.engine.caches import Cache


class Planner:
    """Applies a cache, and the limit on looks. A look is a pass that computes the visual rows.

    Asking changes nothing, so a round that fails can be planned again.
    """

    def __init__(self, cache: Cache, max_looks: int | None) -> None:
        self.looks = 0
        self._cache, self._max_looks = cache, max_looks
        self._built_by: dict[bool, Pass] = {}  # by Pass.full

    @property
    def may_look(self) -> bool:
        return self._max_looks is None or self.looks < self._max_looks

    def rows_to_compute(self, request: Pass, prompt: int) -> list[range]:
        end = prompt + len(request.tokens)
        if request.is_probe:
            return [range(end)]
        wanted = self._wanted(request, prompt)
        if request.full and wanted[0].start == 0 and not self.may_look:
            # The whole answer, since earlier blocks may have been filled after the last look.
            return [range(prompt, end)]
        return wanted

    def stores(self, request: Pass) -> bool:
        """Whether the pass writes its keys and values to the pool."""
        is_from_last_look = self._max_looks is not None and self.looks + 1 >= self._max_looks
        return not request.is_probe and (self._cache.stores or (request.full and is_from_last_look))

    def note_done(self, request: Pass, prompt: int) -> None:
        if not request.is_probe and self._wanted(request, prompt)[0].start == 0:
            self._built_by[request.full] = request
            self.looks += bool(request.full) and self.may_look

    def discard_caches(self) -> None:
        self._built_by.clear()

    def _wanted(self, request: Pass, prompt: int) -> list[range]:
        return self._cache.rows_to_compute(request, self._built_by.get(request.full), prompt)
