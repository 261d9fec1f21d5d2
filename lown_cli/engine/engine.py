"""The loop: schedule a round, run it as one forward, and hand each decoder its predictions."""

import time

import torch

from lown_cli.decoding.passes import Prediction
from lown_cli.engine import predictions
from lown_cli.engine.attention import packing_order
from lown_cli.engine.divergence import Divergences
from lown_cli.engine.encoder import Encoder
from lown_cli.engine.flops import Cost, view_flops
from lown_cli.engine.forward import open_slot_logits
from lown_cli.engine.item import Item
from lown_cli.engine.job import Job
from lown_cli.engine.kernels import Kernels
from lown_cli.engine.scheduler import Scheduler
from lown_cli.engine.span import Span
from lown_cli.engine.transfer import mark, seconds_between, using
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import RecordError
from lown_cli.models.network import Network
from lown_cli.models.placement import is_out_of_memory
from lown_cli.models.prompt import check_length
from lown_cli.terminal import say

# For each item, a prediction for each of its passes. None stands for logits that were not finite.
Replies = list[list[Prediction | None]]


class Engine:
    def __init__(self, network: Network, suppressed: list[int], tuning: Tuning) -> None:
        self.network = network
        self.scheduler = Scheduler(network, tuning.batch_size)
        self.encoder = Encoder(network, self.scheduler.row_budget)
        self.kernels = Kernels(tuning.attention, network.device, network.dtype)
        # What the device really computed, tower included.
        self.executed_flops = 0
        self._cost = Cost.of(network)
        self._suppressed = torch.tensor(suppressed, device=network.device)
        self._divergences = Divergences()

    @property
    def is_idle(self) -> bool:
        return not self.scheduler.items

    def has_room(self) -> bool:
        return self.scheduler.has_room()

    def add(self, job: Job) -> None:
        item = Item(job, self.network.vision.layout, self.scheduler.pool)
        check_length(self.network.config, item.text_rows, job.account.visual_tokens)
        if not self.scheduler.fits_alone(item):
            raise self._too_large(item)
        self.scheduler.add(item)

    def cancel(self, job: Job) -> None:
        """Takes a job out between rounds, and frees what it holds."""
        self.scheduler.remove(job)
        self._divergences.forget(job)

    @torch.inference_mode()
    def step(self) -> list[Job]:
        """Runs one round, and returns the jobs that it completed or failed."""
        items = self.scheduler.next_round()
        try:
            with using(self.network.device), self.kernels.new_round():
                replies = self._run(items)
        except (RuntimeError, MemoryError) as error:
            self._divergences.end_round(succeeded=False)
            return self._recover(items, error)
        self._divergences.end_round(succeeded=True)
        self.scheduler.note_success()
        finished = []
        for item, own in zip(items, replies, strict=True):
            try:
                if not all(own):
                    raise self._not_finite()
                if item.advance(list(filter(None, own))):
                    finished.append(self._finish(item, None))
            except RecordError as error:  # This may also come from a user's own rule.
                finished.append(self._finish(item, error))
        return finished

    def _recover(self, items: list[Item], error: Exception) -> list[Job]:
        """Changes what made a round fail. The next step then runs its passes again."""
        if is_out_of_memory(error):
            self.encoder.forget()
            if self.scheduler.make_smaller(items):
                return []
            return [self._finish(items[0], self._too_large(items[0]))]
        if not self.kernels.round_used_cudnn:
            raise error
        self.kernels.may_use_cudnn = False
        say(f"A round that used cuDNN's attention failed, so going on without it: {error!s:.200}")
        return []

    def _run(self, items: list[Item]) -> Replies:
        device, pool = self.network.device, self.scheduler.pool
        new = [item for item in items if not item.is_started]
        began = mark(device)
        views = self.encoder.encode(new) if new else []
        encoded = mark(device) if new else began
        pool.grow()
        plans = [item.plan() for item in items]
        spans = sorted((span for plan in plans for span in plan), key=packing_order)
        logits = open_slot_logits(self.network.backbone, spans, pool, self.kernels)
        reduced = predictions.reduce_logits(logits, spans, self._suppressed, self._divergences)
        ended = mark(device)
        predicted = predictions.fetch(reduced, spans)
        if self.kernels.round_used_cudnn and not all(predicted.values()):
            raise RuntimeError("its logits were not finite.")
        self._charge_encoding(new, views, seconds_between(began, encoded))
        self._charge_passes(items, plans, seconds_between(encoded, ended))
        return [[predicted[span] for span in plan if span.slots] for plan in plans]

    def _charge_encoding(self, items: list[Item], views: list[int], seconds: float) -> None:
        self.executed_flops += sum(views) * view_flops(self.network)
        shares = views if any(views) else [1] * len(items)
        for item, share in zip(items, shares, strict=True):
            item.account.encode_seconds += seconds * share / sum(shares)

    def _charge_passes(self, items: list[Item], plans: list[list[Span]], seconds: float) -> None:
        cost = self._cost
        shares = [
            sum(cost.executed(span.rows, span.stop, len(span.slots)) for span in spans)
            for spans in plans
        ]
        total = sum(shares)
        self.executed_flops += total
        for item, spans, share in zip(items, plans, shares, strict=True):
            item.account.decode_seconds += seconds * share / total
            for span in spans:
                flops = cost.reported(span.rows, span.stop, span.stop - span.answer_start)
                if span.request.is_probe:
                    item.account.probe_flops += flops
                else:
                    item.account.flops += flops

    def _finish(self, item: Item, error: RecordError | None) -> Job:
        self.cancel(item.job)
        item.account.latency_seconds = time.perf_counter() - item.entered
        item.job.error = error
        return item.job

    def _too_large(self, item: Item) -> RecordError:
        return RecordError(
            "out of memory",
            f"A pass of {item.longest_pass:,} rows does not fit in the memory of "
            f"{self.network.device}, even alone. Use fewer frames, tiles or images, or "
            "neither --cache nor --max-looks.",
        )

    def _not_finite(self) -> RecordError:
        advice = " Try --dtype bfloat16." if self.network.dtype == torch.float16 else ""
        return RecordError("logits not finite", f"The model's logits are not finite.{advice}")
