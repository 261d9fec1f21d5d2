"""Fast-dLLM's parallel rule."""

from dataclasses import dataclass

from lown_cli.decoding.passes import Decoder, Prediction
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import Slots, Step
from lown_cli.options import option


@dataclass(frozen=True)
class Threshold(Rule):
    """Fast-dLLM's rule: each FULL pass commits as many slots as their confidence allows."""

    name = "threshold"
    follows_schedule = meets_quota = runs_text_only = False
    factor: float = option(1.0, "A higher factor commits more at once.", low=0, high=1000)

    def decode(self, slots: Slots) -> Decoder:
        for step in slots.steps():
            (full,) = yield (step.request(full=True),)
            slots.commit(confident_slots(slots, step, full, self.factor), full, full=True)


def confident_slots(slots: Slots, step: Step, prediction: Prediction, factor: float) -> list[int]:
    """The best slot, and then rank j for as long as its confidence reaches 1 - factor / (j + 1)."""
    ranked = prediction.ranked(step.open)
    taken = 1
    while taken < len(ranked) and prediction.confidence[ranked[taken]] >= 1 - factor / (taken + 2):
        taken += 1
    # One last mask is not worth a pass of its own. Masks behind a stop count here.
    return ranked if len(slots.masked(step.block)) - taken == 1 else ranked[:taken]
