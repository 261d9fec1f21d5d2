"""Drives a decoder with made-up predictions."""

from lown_cli.decoding.passes import Prediction
from lown_cli.decoding.slots import Slots

MASK, STOP = 99, 0


def new_slots(length, steps=None, block_length=None, shift=None, mask=MASK, stop=STOP):
    return Slots(
        mask,
        lambda run: stop in run,
        [mask] * length,
        steps=steps or length,
        block_length=block_length or length,
        shift=shift,
    )


def drive(decoder, predict):
    """Returns the rounds: for each, its passes with their predictions."""
    rounds, replies = [], None
    while True:
        try:
            passes = decoder.send(replies)
        except StopIteration:
            return rounds
        replies = tuple(map(predict, passes))
        rounds.append(list(zip(passes, replies, strict=True)))


def prediction(request, tokens, confidence, divergence=None):
    def of_open(values):
        return values and {slot: values[slot] for slot in request.slots}

    return Prediction(of_open(tokens), of_open(confidence), of_open(divergence))


def fixed(full, confidence, text_only=None):
    """The same predictions at every step."""
    return lambda request: prediction(request, full if request.full else text_only, confidence)


def steps_of(slots):
    return [("FULL" if commit.full else "text", commit.positions) for commit in slots.trace]


def kinds_of(rounds):
    return ["".join("F" if request.full else "T" for request, _ in passes) for passes in rounds]
