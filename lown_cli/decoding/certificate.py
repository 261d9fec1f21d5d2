"""LOWN's test of whether a step can go without the image."""

from collections.abc import Generator
from dataclasses import dataclass

from lown_cli.decoding.passes import Pass, Prediction
from lown_cli.decoding.slots import Step


@dataclass(frozen=True, slots=True)
class Routed:
    text_only: Prediction
    anchor: Prediction  # the latest FULL pass
    certified: list[int]  # empty if this step ran FULL


def route(
    step: Step, anchor: Prediction | None
) -> Generator[tuple[Pass, ...], tuple[Prediction, ...], Routed]:
    """Runs TEXT-ONLY, and FULL too unless TEXT-ONLY certifies a quota of the anchor's tokens."""
    text_request, full_request = step.request(full=False), step.request(full=True)
    # Where even perfect agreement would fall short, FULL is certain: ask for both at once.
    if anchor is None or step.index == 0 or len(_certify(step, anchor, anchor)) < step.quota:
        text_only, anchor = yield text_request, full_request
        return Routed(text_only, anchor, [])
    (text_only,) = yield (text_request,)
    certified = _certify(step, anchor, text_only)
    if len(certified) >= step.quota:
        return Routed(text_only, anchor, certified)
    (anchor,) = yield (full_request,)
    return Routed(text_only, anchor, [])


def _certify(step: Step, anchor: Prediction, text_only: Prediction) -> list[int]:
    """The anchor's most confident slots, up to the first that is in doubt."""
    tokens = dict(enumerate(step.tokens))
    certified = []
    for slot in anchor.ranked(step.open):
        token = anchor.tokens[slot]
        repeats_neighbour = token in (tokens.get(slot - 1), tokens.get(slot + 1))
        if text_only.tokens[slot] != token or repeats_neighbour:
            break
        tokens[slot] = token
        certified.append(slot)
    return certified
