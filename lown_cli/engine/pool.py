"""One pool for the stored keys and values of all items."""

from bisect import insort

import numpy as np
import torch
from torch import Tensor

from lown_cli.engine.transfer import to_device
from lown_cli.models.network import Network

GROWTH = 1.5


class KeyValuePool:
    """Hands out regions of adjacent rows. It takes memory as they are needed, up to `most_rows`."""

    def __init__(self, network: Network, most_bytes: float) -> None:
        self._network = network
        self.most_rows = int(most_bytes // bytes_per_row(network))
        self._regions: list[range] = []
        # Each is 2 x rows x heads x head width. Layers are apart so that they can grow one by one.
        self.layers: list[Tensor] = []

    def reserve(self, rows: int, *, insist: bool) -> range | None:
        """The first gap that is large enough. None if it is past the limit, unless `insist`."""
        start = 0
        for taken in self._regions:
            if taken.start - start >= rows:
                break
            start = taken.stop
        region = range(start, start + rows)
        if region.stop > self.most_rows and not insist:
            return None
        insort(self._regions, region, key=lambda each: each.start)
        return region

    def release(self, region: range) -> None:
        self._regions.remove(region)

    def shrink(self) -> None:
        """Gives the memory back, if none of it is in use."""
        if not self._regions:
            self.layers = []

    def grow(self) -> None:
        """Makes room for all that is reserved. If memory runs out, nothing stored is lost."""
        if not self._regions:
            return
        needed = self._regions[-1].stop
        self.layers = self.layers or [self._allocate(0)] * self._network.config.layers
        for index, old in enumerate(self.layers):
            if (rows := old.shape[1]) < needed:
                new = self._allocate(max(needed, min(int(GROWTH * rows), self.most_rows)))
                new[:, :rows] = old
                self.layers[index] = new

    def keep_rows(self, region: range, rows: np.ndarray) -> None:
        """Moves those rows of a region to its front."""
        places = to_device(region.start + rows, self._network.device)
        # Allocated first, so that running out of memory cannot leave the move half done.
        moved = self.layers[0].new_empty(2, len(rows), *self.layers[0].shape[2:])
        for layer in self.layers:
            torch.index_select(layer, 1, places, out=moved)
            layer[:, region.start : region.start + len(rows)] = moved

    def _allocate(self, rows: int) -> Tensor:
        config, like = self._network.config, self._network.vision.newline
        heads, head_width = config.heads, config.width // config.heads
        if like.is_cpu:  # It attends one head at a time, so a head's rows lie together.
            return like.new_empty(2, heads, rows, head_width).transpose(1, 2)
        return like.new_empty(2, rows, heads, head_width)


def bytes_per_row(network: Network) -> int:
    return 2 * network.config.layers * network.config.width * network.dtype.itemsize
