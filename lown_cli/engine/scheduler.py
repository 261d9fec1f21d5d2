"""Decides how many items are in flight, and which of them share the next round."""

from lown_cli.engine import divergence
from lown_cli.engine.encoder import RECENT_ROWS
from lown_cli.engine.item import Item
from lown_cli.engine.job import Job
from lown_cli.engine.pool import KeyValuePool, bytes_per_row
from lown_cli.engine.predictions import SOFTMAX_ROWS
from lown_cli.models.network import Network
from lown_cli.models.placement import free_memory

# One FULL pass nearly fills a GPU. A few more hide the host's work; beyond that only memory grows.
ROW_BUDGET = {"cuda": 16384, "cpu": 4096}
LOGITS_BUDGET = 2**30  # bytes in a round
MOST_ITEMS = 256
# The row budget is cut when memory runs out, and doubles again after this many good rounds.
ROUNDS_TO_RECOVER = 200


class Scheduler:
    def __init__(self, network: Network, batch_size: int | None) -> None:
        config, value_bytes = network.config, network.dtype.itemsize
        self.items: dict[Item, int] = {}  # oldest first, with the bytes that each may come to hold
        self.row_budget = self._usual_budget = ROW_BUDGET[network.device.type]
        self._network, self._batch_size = network, batch_size
        self._good_rounds = 0
        # Items that ran out of memory by themselves, and wait for the others to finish.
        self._postponed: set[Item] = set()
        self._free = free_memory(network.device)
        self._bytes_per_row = (3 * config.mlp_width + 8 * config.width) * value_bytes
        self._bytes_per_slot = network.backbone.vocabulary * value_bytes
        self.slot_budget = min(self.row_budget, LOGITS_BUDGET // self._bytes_per_slot)
        working = (
            self.row_budget * self._bytes_per_row
            + self.slot_budget * self._bytes_per_slot
            + SOFTMAX_ROWS * network.backbone.vocabulary * 2 * 8  # two copies in float64
            + RECENT_ROWS * config.width * value_bytes
        )
        self.memory_for_items = 0.85 * self._free - working
        self.pool = KeyValuePool(network, self.memory_for_items)

    def fits_alone(self, item: Item) -> bool:
        return self._bytes_held(item) + item.longest_pass * self._bytes_per_row <= self._free

    def add(self, item: Item) -> None:
        self.items[item] = self._bytes_held(item)

    def remove(self, job: Job) -> None:
        for item in [item for item in self.items if item.job is job]:
            del self.items[item]
            self._postponed.discard(item)
            item.release()
        self.pool.shrink()

    def has_room(self) -> bool:
        items = self.items
        if not items:
            return True
        if self._postponed or sum(items.values()) >= self.memory_for_items:
            return False
        if self._batch_size:
            return len(items) < self._batch_size
        return (
            len(items) < MOST_ITEMS and sum(item.waiting_rows for item in items) < self.row_budget
        )

    def next_round(self) -> list[Item]:
        """The oldest item always runs, so none starves. Younger ones fill the budgets."""
        candidates = [item for item in self.items if item not in self._postponed]
        chosen: list[Item] = []
        rows = slots = held = 0
        for item in candidates or list(self.items)[:1]:
            held += self.items[item]
            own_slots = sum(len(request.slots) for request in item.requests)
            fits = (
                rows + item.waiting_rows <= self.row_budget
                and slots + own_slots <= self.slot_budget
                and held <= self.memory_for_items
            )
            if (fits or not chosen) and item.reserve(insist=not chosen):
                chosen.append(item)
                rows += item.waiting_rows
                slots += own_slots
        return chosen

    def note_success(self) -> None:
        self._good_rounds += 1
        if self._good_rounds % ROUNDS_TO_RECOVER == 0:
            self.row_budget = min(2 * self.row_budget, self._usual_budget)

    def make_smaller(self, failed: list[Item]) -> bool:
        """After `failed` ran out of memory. False if it was one item with nothing to wait for."""
        self._good_rounds = 0
        for item in self.items:
            item.release(unused_only=True)
        self.pool.shrink()
        if len(failed) > 1:
            self.row_budget = max(1, sum(item.waiting_rows for item in failed) // 2)
            return True
        had_waited = failed[0] in self._postponed
        self._postponed.add(failed[0])
        return not had_waited

    def _bytes_held(self, item: Item) -> int:
        job, network = item.job, self._network
        row_bytes = network.config.width * network.dtype.itemsize
        stored = 0
        if job.cache.stores:
            stored = item.longest_pass + item.text_rows + job.length
        elif job.max_looks and job.max_looks <= job.length:  # No rule of ours looks more often.
            stored = item.longest_pass
        # Attention may also hold a copy of one layer's stored keys and values.
        held = item.longest_pass * row_bytes + stored * (bytes_per_row(network) + 2 * row_bytes)
        if item.requests[0].wants_divergence:
            held += divergence.COPIES * len(item.requests[0].slots) * self._bytes_per_slot
        return held
