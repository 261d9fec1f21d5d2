"""An ablation of LOWN."""

from dataclasses import dataclass

from lown_cli.decoding.certificate import route
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import Slots


@dataclass(frozen=True)
class RoutingOnly(Rule):
    """An ablation: LOWN's choice of pass, with the baseline's order and pace."""

    name = "routing-only"

    def decode(self, slots: Slots) -> Decoder:
        anchor = None
        for step in slots.steps():
            routed = yield from route(step, anchor)
            anchor = routed.anchor
            slots.commit(anchor.ranked(step.open)[: step.quota], anchor, full=not routed.certified)
