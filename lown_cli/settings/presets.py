"""Usual answer budgets, with the words that ask for an answer of that size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    length: int
    steps: int
    instruction: str = ""
    reasons: bool = False
    # The whole question when captioning. {} is "image" or "video".
    caption: str | None = None


PRESETS = {
    "choice": Preset(2, 2, "\nAnswer with the option's letter from the given choices directly."),
    "short": Preset(16, 16, "\nAnswer the question using a single word or phrase."),
    "sentence": Preset(
        32, 32, "\nAnswer in one sentence.", caption="Describe this {} in one sentence."
    ),
    "detailed": Preset(128, 128, "\nAnswer in detail.", caption="Describe the {} in detail."),
    "reason": Preset(96, 48, reasons=True),
}
