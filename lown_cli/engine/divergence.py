"""How far each slot's prediction has moved since the previous pass. KLASS asks for this."""

import math

import numpy as np
import torch
from torch import Tensor

from lown_cli.decoding.passes import Pass
from lown_cli.engine.job import Job
from lown_cli.engine.span import Span
from lown_cli.engine.transfer import to_device

# Copies of a pass's logits that are alive at once: the last round's, this round's, and a selection.
COPIES = 3
_Logits = dict[tuple[Job, bool], tuple[Pass, Tensor]]  # by job and Pass.full


class Divergences:
    def __init__(self) -> None:
        self._previous: _Logits = {}
        self._this_round: _Logits = {}

    def measure(self, span: Span, logits: Tensor) -> Tensor:
        """KL(this pass || the previous one of its kind) by slot. Infinite if there was none."""
        key, request = (span.job, span.request.full), span.request
        self._this_round[key] = request, logits.clone()
        if key in self._previous:
            earlier, earlier_logits = self._previous[key]
            if earlier.block_start == request.block_start and {*span.slots} <= {*earlier.slots}:
                rows = np.array([earlier.slots.index(slot) for slot in span.slots])
                now = logits.softmax(1, dtype=torch.float64)
                before = earlier_logits[to_device(rows, logits.device)].softmax(1, torch.float64)
                return (now * ((now + 1e-12).log() - (before + 1e-12).log())).sum(1)
        return logits.new_full((len(span.slots),), math.inf)

    def end_round(self, *, succeeded: bool) -> None:
        if succeeded:
            self._previous |= self._this_round
        self._this_round = {}

    def forget(self, job: Job) -> None:
        for full in (True, False):
            self._previous.pop((job, full), None)
