"""The answer being filled in: its slots, blocks, schedule and stops. Every rule shares it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby

from lown_cli.decoding.passes import Barred, Pass, Prediction
from lown_cli.decoding.schedule import quotas

# A rule that lets this many steps or rounds go by without filling a slot is taken to be stuck.
MOST_IDLE_STEPS = 64


class StuckError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Step:
    index: int  # counted from 0 in each block
    block: range
    tokens: tuple[int, ...]
    open: tuple[int, ...]
    quota: int  # how many of the open slots must be filled
    barred: Barred | None = None

    def request(self, *, full: bool, wants_divergence: bool = False) -> Pass:
        start, barred = self.block.start, self.barred
        return Pass(
            bool(full), self.tokens, self.open, start, self.index, wants_divergence, barred=barred
        )


@dataclass(frozen=True, slots=True)
class Commit:
    full: bool  # whether the step ran a FULL pass
    positions: list[int]


class Slots:
    def __init__(
        self,
        mask: int,
        holds_stop: Callable[[Sequence[int]], bool],
        draft: Sequence[int],
        *,
        steps: int,
        block_length: int | None = None,
        shift: float | None = None,
        free_from: int = 0,
        endings: tuple[int, ...] = (),
        seed: bytes = b"",
    ) -> None:
        """`draft` has a mask in each slot to fill. Its other tokens are given, and never change.

        `holds_stop` says whether a run of adjacent committed tokens contains a stop. The answer
        can stop only from the slot `free_from` on, so earlier slots may not hold `endings`.
        """
        self.mask = mask
        self.tokens = list(draft)
        self.trace: list[Commit] = []
        # By slot: the probability of its token, when that was committed.
        self.confidence: dict[int, float] = {}
        # Stands for the item's pixels and prompt, for rules that choose at random.
        self.seed = seed
        self.free_from = free_from
        inner = frozenset(self.masked(range(self.free_from)))
        self._barred = Barred(inner, endings) if inner and endings else None
        self._holds_stop = holds_stop
        self._end = len(draft)
        size, masks = block_length or len(draft), self.tokens.count(mask)
        self._blocks: list[tuple[range, tuple[int, ...]]] = []
        for start in range(0, len(draft), size):
            block = range(start, min(start + size, len(draft)))
            # Blocks share the steps by the masks that they hold, so given text costs no step.
            if own := len(self.masked(block)):
                self._blocks.append((block, quotas(own, min(own, -(-steps * own // masks)), shift)))

    def most_steps(self, *, meets_quota: bool) -> list[tuple[int, int]]:
        """Each block's first slot, and the most steps that a rule can take in it."""
        return [(block.start, (len if meets_quota else sum)(plan)) for block, plan in self._blocks]

    def steps(self) -> Iterator[Step]:
        """The steps of each block in turn, for as long as it has open slots."""
        for block, schedule in self._blocks:
            previous: tuple[int, ...] = ()
            idle = 0
            for index in count():
                if not (open_slots := tuple(self.masked(range(block.start, self._stop(block))))):
                    break
                idle, previous = (idle + 1 if open_slots == previous else 0), open_slots
                if idle == MOST_IDLE_STEPS:
                    raise StuckError
                # A rule that may fill less than its quota runs on at the last one.
                quota = min(schedule[min(index, len(schedule) - 1)], len(open_slots))
                yield Step(index, block, tuple(self.tokens), open_slots, quota, self._barred)

    def masked(self, block: range) -> list[int]:
        return [slot for slot in block if self.tokens[slot] == self.mask]

    @property
    def is_complete(self) -> bool:
        return not self.masked(range(self._end))

    def commit(self, positions: Iterable[int], prediction: Prediction, *, full: bool) -> None:
        """Fills those slots with the prediction's tokens. `full`: this step ran a FULL pass."""
        chosen = list(positions)
        for slot in chosen:
            if slot not in prediction.tokens or self.tokens[slot] != self.mask:
                raise ValueError(f"slot {slot!r} is not an open slot of that prediction")
            self.tokens[slot] = prediction.tokens[slot]
            self.confidence[slot] = prediction.confidence[slot]
        if chosen:
            self.trace.append(Commit(bool(full), list(map(int, chosen))))
            self._end = self._end_of_first_run_with_stop()

    def _stop(self, block: range) -> int:
        return min(block.stop, self._end)

    def _end_of_first_run_with_stop(self) -> int:
        end = self.free_from
        for is_masked, group in groupby(self.tokens[end:], lambda token: token == self.mask):
            run = list(group)
            end += len(run)
            if not is_masked and self._holds_stop(run):
                break
        return end
