"""Decides how many items are in flight, and which of them share the next round."""

from lown_cli.engine.encoder import RECENT_ROWS
from lown_cli.engine.item import Item
from lown_cli.models.network import Network
from lown_cli.models.placement import free_memory

# One FULL pass nearly fills a GPU. A few more hide the host's work; beyond that only memory grows.
ROW_BUDGET = {"cuda": 16384, "cpu": 4096}
MOST_ITEMS = 256
# After running out of memory, this many good rounds win back a doubling of the budget.
ROUNDS_TO_RECOVER = 200


class Scheduler:
    def __init__(self, network: Network, batch_size: int | None) -> None:
        config, value_bytes = network.config, network.dtype.itemsize
        self.items: list[Item] = []
        self.row_budget = self._usual_budget = ROW_BUDGET[network.device.type]
        self._batch_size = batch_size
        self._good_rounds = 0
        self._free = free_memory(network.device)
        self._bytes_per_row = (3 * config.mlp_width + 8 * config.width) * value_bytes
        working = self.row_budget * self._bytes_per_row + RECENT_ROWS * config.width * value_bytes
        self.memory_for_items = 0.85 * self._free - working

    def fits_alone(self, item: Item) -> bool:
        return item.bytes + item.longest_pass * self._bytes_per_row <= self._free

    def has_room(self) -> bool:
        items = self.items
        if not items:
            return True
        if sum(item.bytes for item in items) >= self.memory_for_items:
            return False
        if any(item.needs_whole_device for item in items):
            return False
        if self._batch_size:
            return len(items) < self._batch_size
        return (
            len(items) < MOST_ITEMS and sum(item.waiting_rows for item in items) < self.row_budget
        )

    def next_round(self) -> list[Item]:
        """The oldest item always runs, so none starves. Younger ones fill the budget."""
        chosen: list[Item] = []
        rows = held = 0
        for item in self.items:
            held += item.bytes
            fits = rows + item.waiting_rows <= self.row_budget and held <= self.memory_for_items
            if not item.needs_whole_device and (fits or not chosen):
                chosen.append(item)
                rows += item.waiting_rows
        return chosen or self.items[:1]

    def note_success(self) -> None:
        self._good_rounds += 1
        if self._good_rounds % ROUNDS_TO_RECOVER == 0:
            self.row_budget = min(2 * self.row_budget, self._usual_budget)

    def make_smaller(self, failed: list[Item]) -> bool:
        """After `failed` ran out of memory. False if it was one item with nothing to wait for."""
        self._good_rounds = 0
        if len(failed) > 1:
            self.row_budget = max(1, sum(item.waiting_rows for item in failed) // 2)
            return True
        was_waiting, failed[0].needs_whole_device = failed[0].needs_whole_device, True
        return not was_waiting
