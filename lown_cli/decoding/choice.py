"""Choosing among lettered options, which takes one FULL pass whatever the rule."""

from dataclasses import replace

from lown_cli.decoding.passes import Decoder, Prediction
from lown_cli.decoding.slots import Slots


class Choice:
    def __init__(self, letters: tuple[int, ...]) -> None:
        """`letters` are the tokens of the options' letters."""
        self._letters = letters
        self.probabilities: tuple[float, ...] = ()

    @property
    def index(self) -> int:
        return self.probabilities.index(max(self.probabilities))

    def decode(self, slots: Slots) -> Decoder:
        request = next(slots.steps()).request(full=True)
        (full,) = yield (replace(request, slots=(0,), candidates=self._letters),)
        self.probabilities = full.candidates
        best = Prediction({0: self._letters[self.index]}, {0: max(self.probabilities)})
        slots.commit([0], best, full=True)
