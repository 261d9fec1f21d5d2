"""An ablation: LOWN's choice of pass, with the baseline's order and exactly its quota."""

from lown_cli.decoding.certificate import route
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.slots import Slots


def routing_only(slots: Slots) -> Decoder:
    anchor = None
    for step in slots.steps():
        routed = yield from route(step, anchor)
        anchor = routed.anchor
        slots.commit(anchor.ranked(step.open)[: step.quota], anchor, full=not routed.certified)
