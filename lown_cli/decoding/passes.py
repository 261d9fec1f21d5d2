"""What a decoder asks of the engine, and what it is sent back."""

from collections.abc import Generator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Barred:
    """Tokens that some slots may not hold. Barring one changes no other token's probability."""

    slots: frozenset[int]
    tokens: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Pass:
    full: bool  # False leaves out the visual rows
    tokens: tuple[int, ...]  # the answer so far, masks included
    slots: tuple[int, ...]  # the open slots: only these are predicted
    block_start: int
    step: int  # counted from 0 in each block
    wants_divergence: bool = False
    # A probe's pass only measures: it uses no cache, and changes nothing about the item.
    is_probe: bool = False
    barred: Barred | None = None
    # Tokens whose probabilities, against each other alone, are wanted at the first open slot.
    candidates: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Prediction:
    """By slot: the top token and its probability."""

    tokens: dict[int, int]
    confidence: dict[int, float]
    # KL(this pass || the previous one) in nats, if wanted; infinite where there was none.
    divergence: dict[int, float] | None = None
    # One probability for each of the pass's candidates. They sum to 1.
    candidates: tuple[float, ...] = ()

    def ranked(self, slots: tuple[int, ...]) -> list[int]:
        """The slots by falling confidence, leftmost first on ties."""
        return sorted(slots, key=lambda slot: -self.confidence[slot])


# Yields passes that can run together, and is sent their predictions in the same order.
Decoder = Generator[tuple[Pass, ...], tuple[Prediction, ...], None]
