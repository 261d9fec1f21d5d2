"""KLASS."""

from collections import Counter
from dataclasses import dataclass

from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import Slots
from lown_cli.options import option


@dataclass(frozen=True)
class Klass(Rule):
    """Commit every slot whose prediction is confident and has stopped moving."""

    name = "klass"
    meets_quota = runs_text_only = False
    confidence: float = option(0.9, "The confidence that a slot must exceed.", low=0, high=1)
    divergence: float = option(0.01, "The KL divergence it must stay under.", low=0, high=1000)
    history: int = option(2, "For how many passes it must stay under that.")

    def decode(self, slots: Slots) -> Decoder:
        steady_for: Counter[int] = Counter()
        for step in slots.steps():
            (full,) = yield (step.request(full=True, wants_divergence=True),)
            assert full.divergence is not None
            for slot in step.open:
                is_steady = full.divergence[slot] < self.divergence
                steady_for[slot] = steady_for[slot] + 1 if is_steady else 0
            ranked = full.ranked(step.open)
            ready = [
                slot
                for slot in ranked
                if steady_for[slot] >= self.history and full.confidence[slot] > self.confidence
            ]
            slots.commit(ready or ranked[: step.quota], full, full=True)
