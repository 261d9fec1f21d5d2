"""One job in flight: its prompt's rows, its places in the pool, and the passes it waits for."""

import time
from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np
import torch
from torch import Tensor

from lown_cli.decoding.passes import Pass, Prediction
from lown_cli.engine.job import Job
from lown_cli.engine.planner import Planner
from lown_cli.engine.pool import KeyValuePool
from lown_cli.engine.pruning.pruner import Watcher
from lown_cli.engine.span import Prompt, Span
from lown_cli.engine.transfer import to_device
from lown_cli.models.layout import Layout


class Item:
    def __init__(self, job: Job, layout: Layout, pool: KeyValuePool) -> None:
        self.job, self.account = job, job.account
        self.entered = time.perf_counter()
        self.requests: tuple[Pass, ...] = next(job.decoder)
        self.text_rows = sum(map(len, job.prompt))
        visual = sum(map(layout.count_rows, job.pictures))
        self.account.visual_tokens = self.account.kept_visual_tokens = visual
        self.longest_pass = self.text_rows + visual + job.length
        self._pool, self._planner = pool, Planner(job.cache, job.max_looks)
        self._watcher = job.pruner.new_watcher() if job.pruner else Watcher()
        # FULL and TEXT-ONLY passes each have their own, so these two are keyed by Pass.full.
        self._prompts: dict[bool, Prompt] = {}
        self._regions: dict[bool, range] = {}
        self._filled: set[bool] = set()  # the regions that a finished round has written to
        self._is_visual = np.zeros(0, bool)
        # Rows are dropped when the next round starts, where running out of memory can be survived.
        self._rows_to_keep: np.ndarray | None = None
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

    def reserve(self, *, insist: bool) -> bool:
        """Finds room in the pool for what the waiting passes will store. False if there is none."""
        for request in self.requests:
            if self._planner.stores(request) and request.full not in self._regions:
                rows = self._prompt_rows(request) + self.job.length
                if not (region := self._pool.reserve(rows, insist=insist)):
                    return False
                self._regions[request.full] = region
        return True

    def release(self, *, unused_only: bool = False) -> None:
        for full in list(self._regions):
            if not (unused_only and full in self._filled):
                self._pool.release(self._regions.pop(full))
                self._filled.discard(full)

    def plan(self) -> list[Span]:
        if self._rows_to_keep is not None:
            self._drop_rows(self._rows_to_keep)
            self._rows_to_keep = None
        spans = []
        for request in self.requests:
            prompt = self._prompts[request.full]
            place = self._regions[request.full].start if self._planner.stores(request) else None
            for rows in self._planner.rows_to_compute(request, self._prompt_rows(request)):
                spans.append(Span(self.job, request, prompt, rows.start, rows.stop, place))
            spans[-1].watch = self._watcher.watch(request)
        return spans

    def advance(self, predictions: Sequence[Prediction]) -> bool:
        """Hands the round's predictions to the decoder. True if the answer is complete."""
        for request in self.requests:
            self._planner.note_done(request, self._prompt_rows(request))
            self.account.full_passes += request.full and not request.is_probe
            self.account.text_only_passes += not request.full and not request.is_probe
        self.account.looks = self._planner.looks
        self._filled = set(self._regions)
        try:
            self.requests = self.job.decoder.send(tuple(predictions))
        except StopIteration:
            return True
        kept = self._watcher.rows_to_keep(self.requests[0], self._is_visual)
        if kept is not None and not kept.all():
            self._rows_to_keep = np.flatnonzero(kept)
            self.account.kept_visual_tokens = len(self._rows_to_keep) - self.text_rows
            if self._planner.may_look:
                self._planner.discard_caches()
                self.release()
        self.waiting_rows = self._count_waiting_rows()
        return False

    def _set_prompts(self, full: Tensor, text: Tensor, is_visual: np.ndarray) -> None:
        positions = np.arange(len(is_visual) + self.job.length)
        # TEXT-ONLY rows keep the positions that they have in the FULL pass.
        text_positions = np.delete(positions, np.flatnonzero(is_visual))
        self._prompts = {True: Prompt(full, positions), False: Prompt(text, text_positions)}
        self._is_visual = is_visual
        self.account.kept_visual_tokens = len(is_visual) - self.text_rows

    def _drop_rows(self, kept: np.ndarray) -> None:
        full = self._prompts[True]
        rows = full.rows[to_device(kept, full.rows.device)]
        if self._planner.may_look:
            self._set_prompts(rows, self._prompts[False].rows, self._is_visual[kept])
            return
        # With no look left to compute them again, the stored keys are pruned instead. Their
        # positions are part of them, so nothing is renumbered.
        with_answer = np.concatenate([kept, np.arange(len(self._is_visual), len(full.positions))])
        self._pool.keep_rows(self._regions[True], with_answer)
        self._prompts[True] = Prompt(rows, full.positions[with_answer])
        self._is_visual = self._is_visual[kept]

    def _prompt_rows(self, request: Pass) -> int:
        return self.text_rows + request.full * self.account.kept_visual_tokens

    def _count_waiting_rows(self) -> int:
        return sum(
            len(rows)
            for request in self.requests
            for rows in self._planner.rows_to_compute(request, self._prompt_rows(request))
        )
