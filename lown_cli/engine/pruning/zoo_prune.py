"""ZOO-Prune: keep the visual rows that the projector is most sensitive to, and that differ most."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lown_cli.models.views import Picture
from lown_cli.models.vision import Vision

DIRECTIONS = 64
STEP = 0.01
CHUNK_VALUES = 2**24


def prune(vision: Vision, picture: Picture, features: Tensor, rows: Tensor, keep: float) -> Tensor:
    """The kept `rows` of a picture whose views the tower turned into `features`."""
    scores = sensitivity(vision, features.flatten(0, 1)).view(*features.shape[:2], 1)
    views = torch.arange(len(features), device=features.device).float()
    newline = scores.new_full((1,), -1.0)
    layout = vision.layout
    row_scores = layout.arrange(picture, scores, newline).flatten().cpu().numpy()
    row_views = layout.arrange(picture, views[:, None, None].expand_as(scores), newline, "nearest")
    labels = row_views.flatten().round().cpu().numpy()
    kept = labels < 0  # Newline rows always stay.
    for view in np.unique(labels[~kept]):
        members = np.flatnonzero(labels == view)
        unit = F.normalize(rows[members].float(), dim=1)
        distance = (1 - unit @ unit.T).cpu().numpy()
        count = max(1, math.floor(keep * len(members)))
        kept[members[select(row_scores[members], distance, count)]] = True
    return rows[np.flatnonzero(kept)]


def directions(width: int) -> Tensor:
    noise = np.random.RandomState(0).standard_normal((DIRECTIONS, width))
    return F.normalize(torch.from_numpy(noise).float(), dim=1)


def sensitivity(vision: Vision, features: Tensor) -> Tensor:
    """For each feature x, the mean over directions u of |P(x + hu) - P(x - hu)| / 2h."""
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


def sensitivity_flops(features: Tensor, width: int) -> int:
    views, patches, tower_width = features.shape
    return views * patches * 2 * width * (tower_width + DIRECTIONS * width)


def select(scores: np.ndarray, distance: np.ndarray, count: int) -> list[int]:
    """Greedily, the row with the highest weight times distance to its nearest chosen row."""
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
