"""Look Only When Needed."""

from dataclasses import dataclass

from lown_cli.decoding.certificate import route
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import Slots
from lown_cli.decoding.threshold import confident_slots
from lown_cli.options import option


@dataclass(frozen=True)
class Lown(Rule):
    """Run a TEXT-ONLY pass first, and a FULL one only if it disagrees with the last FULL pass."""

    name = "lown"
    factor: float | None = option(
        None, "On FULL steps, also commit what threshold would with this factor.", low=0, high=1000
    )

    def decode(self, slots: Slots) -> Decoder:
        anchor = None
        for step in slots.steps():
            routed = yield from route(step, anchor)
            anchor, text_only = routed.anchor, routed.text_only
            if routed.certified:
                slots.commit(routed.certified, anchor, full=False)
                continue
            # The FULL pass is paid for, so spend it on the slots that text alone gets wrong.
            agrees = {slot: text_only.tokens[slot] == anchor.tokens[slot] for slot in step.open}
            chosen = sorted(anchor.ranked(step.open), key=agrees.__getitem__)[: step.quota]
            if self.factor is not None:
                chosen += confident_slots(slots, step, anchor, self.factor)
            slots.commit(dict.fromkeys(chosen), anchor, full=True)
