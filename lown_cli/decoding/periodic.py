"""An ablation that chooses its FULL steps by counting."""

from dataclasses import dataclass

from lown_cli.decoding.baseline import by_confidence
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import Slots
from lown_cli.options import option


@dataclass(frozen=True)
class Periodic(Rule):
    """An ablation: FULL at evenly spaced steps, and TEXT-ONLY between them."""

    name = "periodic"
    period: int = option(4, "Steps from one FULL pass to the next.")

    def decode(self, slots: Slots) -> Decoder:
        return by_confidence(slots, lambda step: step % self.period == 0)
