"""The models' own rule: look at every step, and commit the most confident slots."""

from collections.abc import Callable

from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.slots import Slots


def baseline(slots: Slots, looks_at: Callable[[int], bool] = lambda step: True) -> Decoder:
    """The ablations pass `looks_at`, to run TEXT-ONLY instead at some steps of each block."""
    for step in slots.steps():
        full = looks_at(step.index)
        (prediction,) = yield (step.request(full=full),)
        slots.commit(prediction.ranked(step.open)[: step.quota], prediction, full=full)
