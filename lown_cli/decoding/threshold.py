"""Fast-dLLM's parallel rule: commit as many slots as their confidence allows."""

from lown_cli.decoding.passes import Decoder, Prediction
from lown_cli.decoding.slots import Slots, Step


def threshold(slots: Slots, factor: float) -> Decoder:
    for step in slots.steps():
        (full,) = yield (step.request(full=True),)
        slots.commit(confident_slots(slots, step, full, factor), full, full=True)


def confident_slots(slots: Slots, step: Step, prediction: Prediction, factor: float) -> list[int]:
    """The best slot, and then rank j for as long as its confidence reaches 1 - factor / (j + 1)."""
    ranked = prediction.ranked(step.open)
    taken = 1
    while taken < len(ranked) and prediction.confidence[ranked[taken]] >= 1 - factor / (taken + 2):
        taken += 1
    # One last mask is not worth a pass of its own. Masks behind a stop count here.
    return ranked if len(slots.masked(step.block)) - taken == 1 else ranked[:taken]
