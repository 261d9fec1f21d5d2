"""Ablations that choose their FULL steps without looking at any prediction."""

from random import Random

from lown_cli.decoding.baseline import baseline
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.slots import Slots


def periodic(slots: Slots, period: int) -> Decoder:
    return baseline(slots, lambda step: step % period == 0)


def at_random(slots: Slots, rate: float, seed: bytes) -> Decoder:
    """Like LOWN, it looks at the first step of each block; after that, with chance `rate`."""
    rng = Random(seed)
    return baseline(slots, lambda step: step == 0 or rng.random() < rate)
