"""An ablation that chooses its FULL steps by chance."""

from dataclasses import dataclass
from random import Random

from lown_cli.decoding.baseline import by_confidence
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import Slots
from lown_cli.options import option


@dataclass(frozen=True)
class AtRandom(Rule):
    """An ablation: FULL at the first step of each block, and after that by chance."""

    name = "random"
    rate: float = option(0.3, "A later step's chance of FULL.", low=0, high=1)
    seed: int = option(0, "Varies every record's choices.", low=0, high=2**32)

    def decode(self, slots: Slots) -> Decoder:
        rng = Random(b"%d:%b" % (self.seed, slots.seed))
        return by_confidence(slots, lambda step: step == 0 or rng.random() < self.rate)
