"""Ways for one attention call to serve several spans. Each is prepared once for all the layers."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from lown_cli.engine.kernels import attend
from lown_cli.engine.transfer import to_device

# Given the spans' queries, and keys and values among which are theirs (all rows x heads x head
# width), returns what the queries attended to (rows x width).
Call = Callable[[Tensor, Tensor, Tensor], Tensor]
_MASK_ALIGNMENT = 16  # torch would otherwise pad the mask again in every layer


def stacked(count: int, rows: range, backends: list[SDPBackend] | None = None) -> Call:
    """For `count` spans of one shape, whose keys fill `rows`. Nothing is copied."""

    def call(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        parts = q, k[rows.start : rows.stop], v[rows.start : rows.stop]
        q, k, v = (part.unflatten(0, (count, -1)) for part in parts)
        return attend(q, k, v, backends)

    return call


def padded(queries: Sequence[int], keys: Sequence[range], like: Tensor) -> Call:
    """For spans of any shapes. Their rows are copied into one batch, and its padding is masked."""
    query_counts, key_counts = np.array(queries), np.array([len(rows) for rows in keys])
    is_query = np.arange(query_counts.max()) < query_counts[:, None]
    longest = key_counts.max()
    is_uneven = key_counts.min() < longest
    width = longest + -longest % _MASK_ALIGNMENT * is_uneven
    is_key = np.arange(width) < key_counts[:, None]
    query_rows = _rows(query_counts.cumsum() - query_counts, is_query, like.device)
    key_rows = _rows(np.array([rows.start for rows in keys]), is_key, like.device)
    real_rows = to_device(np.flatnonzero(is_query), like.device)
    mask = None
    if is_uneven:
        bias = np.where(is_key, 0, -math.inf).astype(np.float32)[:, None, None]
        mask = to_device(bias, like.device).to(like.dtype)

    def call(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        q = q.index_select(0, query_rows).unflatten(0, is_query.shape)
        k, v = (part.index_select(0, key_rows).unflatten(0, is_key.shape) for part in (k, v))
        return attend(q, k, v, mask=mask).index_select(0, real_rows)

    return call


def _rows(firsts: np.ndarray, is_real: np.ndarray, device: torch.device) -> Tensor:
    # Padding repeats the span's own first row. Any other might hold NaN, which no mask hides.
    return to_device((firsts[:, None] + np.arange(is_real.shape[1]) * is_real).ravel(), device)


def ragged(queries: Sequence[int], keys: Sequence[range], like: Tensor) -> Call:
    """For spans of any shapes, with no copy. It needs CUDA, half precision and `keys` in order."""
    from torch.nn.attention.varlen import varlen_attn

    # The kernel takes sequences that lie end to end, so each gap becomes one with no queries.
    query_ends, key_ends = [0], [0]
    for count, rows in zip(queries, keys, strict=True):
        if rows.start > key_ends[-1]:
            query_ends.append(query_ends[-1])
            key_ends.append(rows.start)
        query_ends.append(query_ends[-1] + count)
        key_ends.append(rows.stop)
    ends = [to_device(np.array(each, np.int32), like.device) for each in (query_ends, key_ends)]
    end, most_queries, most_keys = key_ends[-1], max(queries), max(map(len, keys))

    def call(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        attended = varlen_attn(q, k[:end], v[:end], ends[0], ends[1], most_queries, most_keys)
        assert isinstance(attended, Tensor)
        return attended.flatten(1)

    return call
