"""What every pruner declares. It may drop rows before any pass, or after watching one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lown_cli.decoding.passes import Pass
from lown_cli.options import Method

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor

    from lown_cli.models.views import Picture
    from lown_cli.models.vision import Vision

# Called in each layer with a pass's queries and keys: rows x heads x head width.
Watch = Callable[["Tensor", "Tensor"], None]


class Watcher:
    """Follows one item's passes. This one drops nothing."""

    def watch(self, request: Pass) -> Watch | None:
        """Asked before each pass runs, and again if its round has to be repeated."""
        return None

    def rows_to_keep(self, upcoming: Pass, is_visual: "ndarray") -> "ndarray | None":
        """Asked after each round. To prune, it returns a flag for each row of the prompt."""
        return None


@dataclass(frozen=True)
class Pruner(Method):
    keep: float

    def prune_picture(
        self, vision: "Vision", picture: "Picture", features: "Tensor", rows: "Tensor"
    ) -> "Tensor":
        """Those of a picture's `rows` that enter the prompt. `features` are the tower's."""
        return rows

    def picture_flops(self, vision: "Vision", picture: "Picture") -> int:
        """What `prune_picture` costs."""
        return 0

    def new_watcher(self) -> Watcher:
        return Watcher()

    def most_rows(self, visual_rows: int, fixed_rows: int) -> tuple[int, int]:
        """The most visual rows in the first step, and in later ones. See `ceiling.most_flops`."""
        return visual_rows, visual_rows

    def share_of(self, rows: int) -> int:
        return min(rows, max(1, math.floor(self.keep * rows)))
