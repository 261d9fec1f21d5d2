"""From hashes to numbers, in a few bytes each, since a file may hold millions of answers."""

from array import array
from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np


class Lookup:
    """Everything is added before anything is looked up."""

    def __init__(self) -> None:
        self._hashes, self._numbers = array("q"), array("q")
        self._cursors: dict[Hashable, int] = {}

    def __len__(self) -> int:
        return len(self._hashes)

    def add(self, key: Hashable, number: int) -> None:
        self._hashes.append(hash(key))
        self._numbers.append(number)

    def first(self, key: Hashable, accepts: Callable[[int], bool] | None = None) -> int | None:
        """The first number added under `key` that passes. One that fails is not offered again."""
        hashes, numbers = self._sorted
        wanted = hash(key)
        start = at = self._cursors.get((wanted, accepts)) or int(hashes.searchsorted(wanted))
        found = None
        while found is None and at < len(hashes) and hashes[at] == wanted:
            if accepts is None or accepts(int(numbers[at])):
                found = int(numbers[at])
            else:
                at += 1
        if at > start + 1:
            self._cursors[wanted, accepts] = at
        return found

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        hashes, numbers = np.frombuffer(self._hashes, "q"), np.frombuffer(self._numbers, "q")
        order = hashes.argsort(kind="stable")
        hashes[:], numbers[:] = hashes[order], numbers[order]
        return hashes, numbers
