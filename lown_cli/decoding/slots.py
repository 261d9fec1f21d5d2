"""The answer being filled in: its slots, blocks, schedule and stops. Every decoder shares it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby

from lown_cli.decoding.passes import Pass, Prediction
from lown_cli.decoding.schedule import quotas


@dataclass(frozen=True, slots=True)
class Step:
    index: int  # counted from 0 in each block
    block: range
    tokens: tuple[int, ...]
    open: tuple[int, ...]
    quota: int  # how many of the open slots must be filled

    def request(self, *, full: bool, wants_divergence: bool = False) -> Pass:
        return Pass(full, self.tokens, self.open, self.block.start, self.index, wants_divergence)


@dataclass(frozen=True, slots=True)
class Commit:
    full: bool  # whether the step ran a FULL pass
    positions: list[int]


class Slots:
    def __init__(
        self,
        mask: int,
        holds_stop: Callable[[Sequence[int]], bool],
        *,
        length: int,
        steps: int,
        block_length: int,
        shift: float | None = None,
    ) -> None:
        """`holds_stop` says whether a run of adjacent committed tokens contains a stop."""
        self.mask = mask
        self.tokens = [mask] * length
        self.trace: list[Commit] = []
        self._holds_stop = holds_stop
        self._block_length = block_length
        self._quotas = quotas(block_length, steps // (length // block_length), shift)
        self._end = length

    def steps(self) -> Iterator[Step]:
        """The steps of each block in turn, for as long as it has open slots."""
        for start in range(0, len(self.tokens), self._block_length):
            block = range(start, start + self._block_length)
            for index in count():
                open_slots = tuple(slot for slot in self.masked(block) if slot < self._end)
                if not open_slots:
                    break
                # A rule that may fill less than its quota runs on at the last one.
                quota = self._quotas[min(index, len(self._quotas) - 1)]
                yield Step(
                    index, block, tuple(self.tokens), open_slots, min(quota, len(open_slots))
                )

    def masked(self, block: range) -> list[int]:
        return [slot for slot in block if self.tokens[slot] == self.mask]

    def commit(self, positions: Iterable[int], prediction: Prediction, *, full: bool) -> None:
        self.trace.append(Commit(full, list(positions)))
        for slot in self.trace[-1].positions:
            self.tokens[slot] = prediction.tokens[slot]
        self._end = self._end_of_first_run_with_stop()

    def _end_of_first_run_with_stop(self) -> int:
        end = 0
        for is_masked, group in groupby(self.tokens, lambda token: token == self.mask):
            run = list(group)
            end += len(run)
            if not is_masked and self._holds_stop(run):
                break
        return end
