"""ZOO-Prune: keep the visual rows that the projector is most sensitive to, and that differ most."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lown_cli.engine.pruning.pruner import Pruner
from lown_cli.options import option

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor

    from lown_cli.models.views import Picture
    from lown_cli.models.vision import Vision

DIRECTIONS = 64
STEP = 0.01
CHUNK_VALUES = 2**24


@dataclass(frozen=True)
class ZooPrune(Pruner):
    """Before any pass, keep the visual rows that are most sensitive and most unlike each other."""

    name = "zoo-prune"
    keep: float = option(1 / 3, "The share of visual rows kept.", low=0.001, high=1)

    def prune_picture(
        self, vision: "Vision", picture: "Picture", features: "Tensor", rows: "Tensor"
    ) -> "Tensor":
        import numpy as np
        import torch
        import torch.nn.functional as F

        scores = sensitivity(vision, features.flatten(0, 1)).view(*features.shape[:2], 1).cpu()
        # The layout that places the features also places their scores, and their views' numbers.
        arrange, newline = vision.layout.arrange, scores.new_full((1,), -1.0)
        views = scores.new_tensor(range(len(scores)))[:, None, None].expand_as(scores)
        row_scores = arrange(picture, scores, newline).flatten().numpy()
        row_views = arrange(picture, views, newline, "nearest").flatten().round().numpy()
        kept = row_views < 0  # Newline rows always stay.
        for view in np.unique(row_views[~kept]):
            members = np.flatnonzero(row_views == view)
            unit = F.normalize(rows[torch.from_numpy(members)].float(), dim=1)
            distance = (1 - unit @ unit.T).cpu().numpy()
            kept[members[select(row_scores[members], distance, self.share_of(len(members)))]] = True
        return rows[torch.from_numpy(np.flatnonzero(kept))]

    def picture_flops(self, vision: "Vision", picture: "Picture") -> int:
        patches, width = len(picture.pixels) * vision.layout.side**2, vision.layout.config.width
        return patches * 2 * width * (vision.size.width + DIRECTIONS * width)

    def most_rows(self, visual_rows: int, fixed_rows: int) -> tuple[int, int]:
        most = min(visual_rows, fixed_rows + self.share_of(visual_rows))
        return most, most


def directions(width: int) -> "Tensor":
    import numpy as np
    import torch

    noise = np.random.RandomState(0).standard_normal((DIRECTIONS, width))
    return torch.nn.functional.normalize(torch.from_numpy(noise).float(), dim=1)


def sensitivity(vision: "Vision", features: "Tensor") -> "Tensor":
    """For each feature x, the mean over directions u of |P(x + hu) - P(x - hu)| / 2h."""
    import torch
    import torch.nn.functional as F

    # Float32, since half precision would round the nudges away.
    first, bias, second, _ = (parameter.float() for parameter in vision.projector.parameters())
    nudges = STEP * F.linear(directions(features.shape[1]).to(features.device), first)
    scores = []
    for chunk in features.split(max(1, CHUNK_VALUES // nudges.numel())):
        hidden = F.linear(chunk.float(), first, bias)[:, None]
        # The last layer is linear, so it is applied once, to the difference.
        change = F.linear(F.gelu(hidden + nudges) - F.gelu(hidden - nudges), second)
        scores.append(change.norm(dim=-1).mean(dim=1) / (2 * STEP))
    return torch.cat(scores)


def select(scores: "ndarray", distance: "ndarray", count: int) -> list[int]:
    """Greedily, the row with the highest weight times distance to its nearest chosen row."""
    import numpy as np

    spread = np.ptp(scores)
    weights = (scores - scores.min()) / (spread + 1e-8) if spread else np.ones_like(scores)
    chosen = [int(weights.argmax())]
    nearest = distance[chosen[0]]
    is_chosen = np.zeros(len(scores), bool)
    while len(chosen) < count:
        is_chosen[chosen[-1]] = True
        nearest = np.minimum(nearest, distance[chosen[-1]])
        chosen.append(int(np.where(is_chosen, -np.inf, weights * nearest).argmax()))
    return chosen
