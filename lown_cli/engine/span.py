"""The unit that a round packs: some adjacent rows of one pass."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lown_cli.decoding.passes import Pass
from lown_cli.engine.job import Job
from lown_cli.engine.pruning.pruner import Watch


@dataclass(frozen=True)
class Prompt:
    """The rows before the answer, in one kind of pass."""

    rows: Tensor
    positions: np.ndarray  # of those rows, and then of the answer's


@dataclass(eq=False)
class Span:
    """Rows `start` to `stop` of a pass. They attend to all of its rows before `stop`."""

    job: Job
    request: Pass
    prompt: Prompt
    start: int
    stop: int
    # Where the pass's row 0 is in the pool, if its keys and values are stored. The span writes its
    # own rows there, and reads those before `start`.
    place: int | None = None
    watch: Watch | None = None

    def __post_init__(self) -> None:
        self.answer_start = self.prompt.rows.shape[0]
        self.rows = self.stop - self.start
        # A span that only fills a cache ends with the prompt, and predicts nothing.
        self.slots = self.request.slots if self.stop > self.answer_start else ()

    @property
    def stored_rows(self) -> range:
        """The rows of the pool that it attends to."""
        assert self.place is not None
        return range(self.place, self.place + self.stop)
