"""KLASS: commit every slot whose prediction is confident and has stopped moving."""

from collections import Counter

from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.slots import Slots


def klass(slots: Slots, confidence: float, divergence: float, history: int) -> Decoder:
    steady_for: Counter[int] = Counter()
    for step in slots.steps():
        (full,) = yield (step.request(full=True, wants_divergence=True),)
        assert full.divergence is not None
        for slot in step.open:
            steady_for[slot] = steady_for[slot] + 1 if full.divergence[slot] < divergence else 0
        ranked = full.ranked(step.open)
        ready = [
            slot
            for slot in ranked
            if steady_for[slot] >= history and full.confidence[slot] > confidence
        ]
        slots.commit(ready or ranked[: step.quota], full, full=True)
