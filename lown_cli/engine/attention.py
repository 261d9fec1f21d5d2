"""Keeps attention inside each span of a packed round."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import numpy as np
import torch
from torch import Tensor

from lown_cli.engine import kernels
from lown_cli.engine.pruning import redvtp
from lown_cli.engine.span import Span
from lown_cli.engine.transfer import to_device


class PackedAttention:
    """The backbone's `Attend` for one round. Spans with no store must come first."""

    def __init__(self, spans: Sequence[Span], outputs: Tensor, layers: int, kernel: str) -> None:
        self._outputs, self._last_layer, self._kernel = outputs, layers - 1, kernel
        starts = accumulate((span.rows for span in spans), initial=0)
        self._rows = {
            span: slice(start, start + span.rows)
            for span, start in zip(spans, starts, strict=False)
        }
        self._plain = [span for span in spans if span.store is None]
        self._stored = [(span, span.store) for span in spans if span.store is not None]
        self._scored = [(span, span.attention) for span in spans if span.attention is not None]
        self._boundaries: Tensor | None = None

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        # All writes come first: under the prefix cache, one span reads what another has written.
        for span, store in self._stored:
            store[layer, 0, span.start : span.stop] = k[self._rows[span]]
            store[layer, 1, span.start : span.stop] = v[self._rows[span]]
        for span, total in self._scored:
            rows = self._rows[span]
            keys = k[rows] if span.store is None else span.store[layer, 0]
            redvtp.add_attention(total, q[rows][-total.shape[0] :], keys)

        is_last = layer == self._last_layer
        if is_last:
            q = q[self._outputs]
        if self._kernel == "varlen" and self._plain and not is_last:
            pieces = [self._attend_varlen(q, k, v)]
        else:
            pieces = self._attend_in_groups(q, k, v, is_last)
        first = sum(piece.shape[0] for piece in pieces)
        for span, store in self._stored:
            if count := len(span.slots) if is_last else span.rows:
                keys, values = store[layer, :, None, : span.stop]
                queries = q[None, first : first + count]
                pieces.append(kernels.attend(queries, keys, values, self._kernel))
                first += count
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces)

    def _attend_in_groups(self, q: Tensor, k: Tensor, v: Tensor, is_last: bool) -> list[Tensor]:
        """Neighbours of one shape go to the kernel together, as a batch."""
        pieces, first_query, first_key = [], 0, 0
        shapes = ((len(span.slots) if is_last else span.rows, span.rows) for span in self._plain)
        for (queries, keys), group in groupby(shapes):
            count = sum(1 for _ in group)
            pieces.append(
                kernels.attend(
                    _batch(q, first_query, count, queries),
                    _batch(k, first_key, count, keys),
                    _batch(v, first_key, count, keys),
                    self._kernel,
                )
            )
            first_query += count * queries
            first_key += count * keys
        return pieces

    def _attend_varlen(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """All the spans with no store, in one launch. CUDA and half precision only."""
        from torch.nn.attention.varlen import varlen_attn

        lengths = [span.rows for span in self._plain]
        if self._boundaries is None:
            self._boundaries = to_device(np.cumsum([0, *lengths], dtype=np.int32), q.device)
        end, longest, bounds = sum(lengths), max(lengths), self._boundaries
        attended = varlen_attn(q[:end], k[:end], v[:end], bounds, bounds, longest, longest)
        assert isinstance(attended, Tensor)
        return attended.flatten(1)


def _batch(rows: Tensor, first: int, count: int, each: int) -> Tensor:
    return rows[first : first + count * each].unflatten(0, (count, each))
