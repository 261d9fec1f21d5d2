"""RedVTP: keep the visual rows that the still-masked slots attended to in the first pass."""

import math

import numpy as np
import torch
from torch import Tensor


def add_attention(total: Tensor, answer_queries: Tensor, keys: Tensor) -> None:
    """Adds one layer's attention from the answer rows alone, so no full matrix is ever built."""
    queries = answer_queries.float().transpose(0, 1) / math.sqrt(keys.shape[-1])
    total += torch.softmax(queries @ keys.float().permute(1, 2, 0), dim=-1).sum(0)


def rows_to_keep(
    attention: Tensor, masked_slots: list[int], is_visual: np.ndarray, keep: float
) -> np.ndarray:
    """A flag for each prompt row. Text always stays."""
    visual = np.flatnonzero(is_visual)
    scores = attention[masked_slots].sum(0).cpu().numpy()[visual]
    best = np.argsort(-scores, kind="stable")[: max(1, math.floor(keep * len(visual)))]
    kept = ~is_visual
    kept[visual[best]] = True
    return kept
