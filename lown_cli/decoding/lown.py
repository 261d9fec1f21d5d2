"""Look Only When Needed."""

from lown_cli.decoding.certificate import route
from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.slots import Slots
from lown_cli.decoding.threshold import confident_slots


def lown(slots: Slots, factor: float | None = None) -> Decoder:
    """With `factor`, a FULL step also commits what Fast-dLLM's parallel rule would."""
    anchor = None
    for step in slots.steps():
        routed = yield from route(step, anchor)
        anchor = routed.anchor
        if routed.certified:
            slots.commit(routed.certified, anchor, full=False)
            continue
        # The look is paid for, so spend it on the slots that text alone gets wrong.
        ranked = anchor.ranked(step.open)
        ranked.sort(key=lambda slot: routed.text_only.tokens[slot] == routed.anchor.tokens[slot])
        chosen = ranked[: step.quota]
        if factor is not None:
            chosen += confident_slots(slots, step, anchor, factor)
        slots.commit(dict.fromkeys(chosen), anchor, full=True)
