"""Keeps attention inside each span of a packed round."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lown_cli.engine import calls
from lown_cli.engine.kernels import Kernels
from lown_cli.engine.pool import KeyValuePool
from lown_cli.engine.span import Span
from lown_cli.engine.transfer import to_device


def packing_order(span: Span) -> tuple[int, ...]:
    """Whole passes, then whole passes that are stored, then the spans that read stored rows."""
    if span.start:
        return 2, span.request.full, span.stored_rows.start
    return int(span.place is not None), span.rows, len(span.slots)


class _Group(NamedTuple):
    call: calls.Call
    queries: int
    reads_pool: bool


class PackedAttention:
    """The backbone's `Attend` for one round. `spans` are in packing order."""

    def __init__(
        self,
        spans: Sequence[Span],
        outputs: Tensor,
        layers: int,
        pool: KeyValuePool,
        kernels: Kernels,
    ) -> None:
        self._outputs, self._last_layer = outputs, layers - 1
        self._pool, self._kernels = pool, kernels
        starts = accumulate((span.rows for span in spans), initial=0)
        self._rows = {
            span: range(start, start + span.rows)
            for span, start in zip(spans, starts, strict=False)
        }
        self._watched = [span for span in spans if span.watch]
        stored = [span.stored_rows[span.start :] for span in spans if span.place is not None]
        self._places: Tensor | None = None
        if stored:
            places = np.concatenate([np.arange(rows.start, rows.stop) for rows in stored])
            self._places = to_device(places, outputs.device)
        self._groups: list[_Group] = []

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        stored_k, stored_v = k, v
        # The write comes first: under the prefix cache, one span reads what another has written.
        if self._places is not None:
            stored_k, stored_v = self._pool.layers[layer].unbind()
            first = -self._places.shape[0]
            stored_k[self._places], stored_v[self._places] = k[first:], v[first:]
        for span in self._watched:
            assert span.watch
            keys = _part(stored_k, span.stored_rows) if span.start else _part(k, self._rows[span])
            span.watch(_part(q, self._rows[span]), keys)

        is_last = layer == self._last_layer
        if is_last:
            q = q[self._outputs]
        if layer == 0 or is_last:
            queries = {span: len(span.slots) if is_last else span.rows for span in self._rows}
            self._groups = [*self._whole_passes(queries, q), *self._cached_spans(queries, q)]
        own_queries = q.split([group.queries for group in self._groups])
        pieces = [
            group.call(own, stored_k, stored_v) if group.reads_pool else group.call(own, k, v)
            for group, own in zip(self._groups, own_queries, strict=True)
        ]
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces)

    def _whole_passes(self, queries: dict[Span, int], like: Tensor) -> Iterator[_Group]:
        """Their keys are all in the round."""
        whole = (span for span in queries if not span.start)
        for may_share, group in groupby(whole, lambda s: self._kernels.takes_ragged(queries[s])):
            spans = list(group)
            counts, keys = [queries[span] for span in spans], [self._rows[span] for span in spans]
            if may_share and sum(map(bool, counts)) > 1:
                yield _Group(calls.ragged(counts, keys, like), sum(counts), reads_pool=False)
            else:
                yield from self._by_shape(spans, queries)

    def _by_shape(self, spans: list[Span], queries: dict[Span, int]) -> Iterator[_Group]:
        """Neighbours of one shape share a call."""
        for (count, rows), group in groupby(spans, lambda span: (queries[span], span.rows)):
            own = [self._rows[span] for span in group]
            if count:
                backends = self._kernels.backends_for(len(own), rows) if count == rows else None
                call = calls.stacked(len(own), range(own[0].start, own[-1].stop), backends)
                yield _Group(call, count * len(own), reads_pool=False)

    def _cached_spans(self, queries: dict[Span, int], like: Tensor) -> Iterator[_Group]:
        """One call for each kind of pass, so that TEXT-ONLY spans are not padded to FULL ones."""
        cached = (span for span in queries if span.start)
        for _, group in groupby(cached, lambda span: span.request.full):
            spans = list(group)
            counts, keys = [queries[span] for span in spans], [span.stored_rows for span in spans]
            if len(spans) > 1 and self._kernels.batches_cached_spans:
                together = calls.ragged if self._kernels.takes_ragged(max(counts)) else calls.padded
                yield _Group(together(counts, keys, like), sum(counts), reads_pool=True)
            else:
                for count, rows in zip(counts, keys, strict=True):
                    yield _Group(calls.stacked(1, rows), count, reads_pool=True)


def _part(tensor: Tensor, rows: range) -> Tensor:
    return tensor[rows.start : rows.stop]
