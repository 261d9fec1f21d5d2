"""The unit that a round packs: some adjacent rows of one pass."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lown_cli.decoding.passes import Pass


@dataclass(frozen=True)
class Prompt:
    """The rows before the answer, in one kind of pass."""

    rows: Tensor
    positions: np.ndarray  # of those rows, and then of the answer's


@dataclass(eq=False)
class Span:
    """Rows `start` to `stop` of a pass. They attend to all of its rows before `stop`."""

    request: Pass
    prompt: Prompt
    start: int
    stop: int
    # Cached keys and values: layers x 2 x rows x heads x head width. The span writes its own rows.
    store: Tensor | None = None
    # For RedVTP, answer rows x keys: attention is summed into it, over layers and heads.
    attention: Tensor | None = None
    # For KLASS: the logits of this span's slots in the previous pass, and then in this one.
    previous_logits: Tensor | None = None
    logits: Tensor | None = None

    def __post_init__(self) -> None:
        self.answer_start = self.prompt.rows.shape[0]
        self.rows = self.stop - self.start
        # A span that only fills a cache ends with the prompt, and predicts nothing.
        self.slots = self.request.slots if self.stop > self.answer_start else ()
