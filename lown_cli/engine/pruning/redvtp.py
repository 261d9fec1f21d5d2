"""RedVTP: keep the visual rows that the still-masked slots attended to in the first pass."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lown_cli.decoding.passes import Pass
from lown_cli.engine.pruning.pruner import Pruner, Watch, Watcher
from lown_cli.options import option

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor


@dataclass(frozen=True)
class RedVtp(Pruner):
    """After the first FULL pass, keep the visual rows that the answer attended to most."""

    name = "redvtp"
    keep: float = option(0.5, "The share of visual rows kept.", low=0.001, high=1)

    def new_watcher(self) -> Watcher:
        return _FirstAttention(self)

    def most_rows(self, visual_rows: int, fixed_rows: int) -> tuple[int, int]:
        return visual_rows, self.share_of(visual_rows)


class _FirstAttention(Watcher):
    def __init__(self, pruner: RedVtp) -> None:
        self._pruner = pruner
        self._has_watched = False
        self._watched: Pass | None = None
        self._attention: Tensor | None = None  # answer rows x keys, over all layers and heads

    def watch(self, request: Pass) -> Watch | None:
        if self._has_watched or not request.full or request.is_probe:
            return None
        self._watched, self._attention = request, None
        return self._add_layer

    def _add_layer(self, queries: "Tensor", keys: "Tensor") -> None:
        # Only the answer's rows, so that no whole attention matrix is ever built.
        assert self._watched
        answer = queries[-len(self._watched.tokens) :].float().transpose(0, 1)
        scores = answer / math.sqrt(keys.shape[-1]) @ keys.float().permute(1, 2, 0)
        layer = scores.softmax(-1).sum(0)
        self._attention = layer if self._attention is None else self._attention + layer

    def rows_to_keep(self, upcoming: Pass, is_visual: "ndarray") -> "ndarray | None":
        if self._watched is None or self._attention is None:
            return None
        self._has_watched = True
        before = self._watched.tokens
        if upcoming.tokens == before:  # Nothing has been committed yet.
            return None
        # An open slot shows which token is the mask. A form's given text has no say.
        mask = before[self._watched.slots[0]]
        masked = [slot for slot, token in enumerate(upcoming.tokens) if token == mask]
        (visual,) = is_visual.nonzero()
        scores = self._attention.cpu().numpy()[masked].sum(0)[visual]
        self._watched = self._attention = None
        kept = ~is_visual
        kept[visual[(-scores).argsort(kind="stable")[: self._pruner.share_of(len(visual))]]] = True
        return kept
