"""One item in flight: its prompt rows, caches and accounts, and the passes that it waits for."""

import time
from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np
import torch
from torch import Tensor

from lown_cli.decoding.passes import Pass, Prediction
from lown_cli.engine.caches.store import Store
from lown_cli.engine.job import Job
from lown_cli.engine.pruning import RedVtp, redvtp
from lown_cli.engine.span import Prompt, Span
from lown_cli.engine.transfer import to_device
from lown_cli.models.network import Network


class Item:
    def __init__(self, job: Job, network: Network) -> None:
        self.job = job
        self.entered = time.perf_counter()
        self.requests: tuple[Pass, ...] = next(job.decoder)
        self.text_rows = sum(map(len, job.prompt))
        visual = sum(map(network.vision.layout.count_rows, job.pictures))
        self.account = job.account
        self.account.visual_tokens = self.account.kept_visual_tokens = visual
        self.longest_pass = self.text_rows + visual + job.length
        self.bytes = self._bytes_held(network)
        # Set when it runs out of memory beside other items: it then waits for them to finish.
        self.needs_whole_device = False
        self._prompts: dict[bool, Prompt] = {}  # this and the caches are keyed by Pass.full
        self._caches = {full: _cache_for(job, network) for full in (True, False)}
        self._is_visual = np.zeros(0, bool)
        self._awaits_redvtp = isinstance(job.pruner, RedVtp)
        self._scored: Span | None = None
        self._compared: Span | None = None
        self.waiting_rows = self._count_waiting_rows()

    @property
    def is_started(self) -> bool:
        return bool(self._prompts)

    def start(self, text: Tensor, visuals: Sequence[Tensor]) -> None:
        """`text` embeds the prompt's pieces, and `visuals` go between them."""
        pieces = text.split([len(piece) for piece in self.job.prompt])
        parts = list(chain(*zip_longest(pieces, visuals)))[:-1]
        is_visual = np.repeat(np.arange(len(parts)) % 2 == 1, [part.shape[0] for part in parts])
        self._set_prompts(torch.cat(parts), text, is_visual)

    def plan(self) -> list[Span]:
        spans = []
        for request in self.requests:
            spans += self._caches[request.full].plan(request, self._prompts[request.full])
            last = spans[-1]
            if self._awaits_redvtp and request.full and not request.is_probe:
                shape = len(request.tokens), last.stop
                last.attention = last.prompt.rows.new_zeros(shape, dtype=torch.float32)
            if request.wants_divergence:
                last.previous_logits = self._previous_logits(request)
        return spans

    def advance(self, spans: Sequence[Span], predictions: Sequence[Prediction]) -> bool:
        """Hands the round's predictions to the decoder. True if the answer is complete."""
        for span in spans:
            self._caches[span.request.full].note_done(span)
            self.account.looks += (
                span.request.full and span.start == 0 and not span.request.is_probe
            )
            if span.attention is not None:
                self._scored, self._awaits_redvtp = span, False
            if span.logits is not None:
                self._compared = span
        for request in self.requests:
            self.account.full_passes += request.full and not request.is_probe
            self.account.text_only_passes += not request.full and not request.is_probe
        try:
            self.requests = self.job.decoder.send(tuple(predictions))
        except StopIteration:
            return True
        if self._scored and self._scored.request.tokens != self.requests[0].tokens:
            self._prune_by_attention(self._scored)
        self.waiting_rows = self._count_waiting_rows()
        return False

    def _set_prompts(self, full: Tensor, text: Tensor, is_visual: np.ndarray) -> None:
        positions = np.arange(len(is_visual) + self.job.length)
        # TEXT-ONLY rows keep the positions that they have in the FULL pass.
        text_positions = np.delete(positions, np.flatnonzero(is_visual))
        self._prompts = {True: Prompt(full, positions), False: Prompt(text, text_positions)}
        self._is_visual = is_visual
        self.account.kept_visual_tokens = len(is_visual) - self.text_rows

    def _prune_by_attention(self, scored: Span) -> None:
        assert scored.attention is not None
        self._scored = None
        pairs = zip(scored.request.tokens, self.requests[0].tokens, strict=True)
        still_masked = [slot for slot, (before, now) in enumerate(pairs) if before == now]
        assert self.job.pruner
        keep = self.job.pruner.keep
        kept = redvtp.rows_to_keep(scored.attention, still_masked, self._is_visual, keep)
        if not kept.all():
            rows = self._prompts[True].rows[np.flatnonzero(kept)]
            self._set_prompts(rows, self._prompts[False].rows, self._is_visual[kept])
            for cache in self._caches.values():
                cache.discard()

    def _previous_logits(self, request: Pass) -> Tensor | None:
        previous = self._compared
        if not previous or previous.request.block_start != request.block_start:
            return None
        assert previous.logits is not None
        rows = np.searchsorted(previous.slots, request.slots)
        return previous.logits[to_device(rows, previous.logits.device)]

    def _count_waiting_rows(self) -> int:
        return sum(
            stop - start
            for request in self.requests
            for start, stop in self._caches[request.full].extents(
                request, self.text_rows + request.full * self.account.kept_visual_tokens
            )
        )

    def _bytes_held(self, network: Network) -> int:
        """What the item keeps on the device between rounds."""
        job, config = self.job, network.config
        values = self.longest_pass * config.width
        if job.cache.name != "none":
            both_passes = self.longest_pass + self.text_rows + job.length
            values += both_passes * 2 * config.layers * config.width
        if self.requests[0].wants_divergence:
            values += 3 * len(self.requests[0].slots) * network.backbone.head.out_features
        return values * network.dtype.itemsize


def _cache_for(job: Job, network: Network) -> Store:
    config = network.config

    def allocate(rows: int) -> Tensor:
        shape = config.layers, 2, rows, config.heads, config.width // config.heads
        return torch.empty(shape, device=network.device, dtype=network.dtype)

    return Store(job.cache.name, getattr(job.cache, "refresh", 1), allocate)
