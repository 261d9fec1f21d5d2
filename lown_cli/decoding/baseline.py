"""The models' own rule."""

from collections.abc import Callable
from dataclasses import dataclass

from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import Slots


@dataclass(frozen=True)
class Baseline(Rule):
    """The models' own rule: a FULL pass at every step, which commits the most confident slots."""

    name = "baseline"
    runs_text_only = False

    def decode(self, slots: Slots) -> Decoder:
        return by_confidence(slots, lambda step: True)


def by_confidence(slots: Slots, is_full: Callable[[int], bool]) -> Decoder:
    """`is_full` is given each step's number in its block, and chooses the kind of pass."""
    for step in slots.steps():
        full = is_full(step.index)
        (prediction,) = yield (step.request(full=full),)
        slots.commit(prediction.ranked(step.open)[: step.quota], prediction, full=full)
