"""The loop: schedule a round, run it as one forward, and hand each decoder its predictions."""

import time

import torch

from lown_cli.engine import predictions
from lown_cli.engine.encoder import Encoder
from lown_cli.engine.flops import Cost, view_flops
from lown_cli.engine.forward import open_slot_logits, packing_order
from lown_cli.engine.item import Item
from lown_cli.engine.job import Job
from lown_cli.engine.scheduler import Scheduler
from lown_cli.engine.span import Span
from lown_cli.engine.transfer import mark, seconds_between
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import RecordError
from lown_cli.models.network import Network
from lown_cli.models.placement import is_out_of_memory


class Engine:
    def __init__(self, network: Network, suppressed: list[int], tuning: Tuning) -> None:
        self.network = network
        self.scheduler = Scheduler(network, tuning.batch_size)
        self.encoder = Encoder(network, self.scheduler.row_budget)
        # What the device really computed, tower included.
        self.executed_flops = 0
        self._cost = Cost.of(network)
        self._suppressed = torch.tensor(suppressed, device=network.device)
        self._attention = tuning.attention

    @property
    def is_idle(self) -> bool:
        return not self.scheduler.items

    def has_room(self) -> bool:
        return self.scheduler.has_room()

    def add(self, job: Job) -> None:
        item = Item(job, self.network)
        rows, limit = item.longest_pass - job.length, self.network.config.sequence_limit
        if rows > limit:
            raise RecordError(
                "prompt too long",
                f"The prompt has {rows:,} rows ({item.account.visual_tokens:,} visual), past this "
                f"model's limit of {limit:,}. Use fewer frames or images, or a shorter question.",
            )
        if not self.scheduler.fits_alone(item):
            raise self._too_large(item)
        self.scheduler.items.append(item)

    def cancel(self, job: Job) -> None:
        """Takes a job out between rounds, and frees what it holds."""
        self.scheduler.items[:] = [item for item in self.scheduler.items if item.job is not job]

    @torch.inference_mode()
    def step(self) -> list[Job]:
        """Runs one round, and returns the jobs that it completed or failed."""
        items = self.scheduler.next_round()
        try:
            plans, predicted = self._run(items)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self.encoder.forget()
            if self.scheduler.make_smaller(items):
                return []
            return [self._finish(items[0], self._too_large(items[0]))]
        self.scheduler.note_success()
        finished = []
        for item, spans in zip(items, plans, strict=True):
            own = [predicted[span] for span in spans if span.slots]
            if not all(own):
                finished.append(self._finish(item, self._not_finite()))
                continue
            try:
                if item.advance(spans, list(filter(None, own))):
                    finished.append(self._finish(item, None))
            except RecordError as error:  # A user's own rule failed.
                finished.append(self._finish(item, error))
        return finished

    def _run(
        self, items: list[Item]
    ) -> tuple[list[list[Span]], dict[Span, predictions.Prediction | None]]:
        device = self.network.device
        new = [item for item in items if not item.is_started]
        began = mark(device)
        views = self.encoder.encode(new) if new else []
        encoded = mark(device) if new else began
        plans = [item.plan() for item in items]
        spans = sorted((span for plan in plans for span in plan), key=packing_order)
        logits = open_slot_logits(self.network.backbone, spans, self._attention)
        reduced = predictions.reduce_logits(logits, spans, self._suppressed)
        ended = mark(device)
        predicted = predictions.fetch(reduced, spans)
        self._charge_encoding(new, views, seconds_between(began, encoded))
        self._charge_passes(items, plans, seconds_between(encoded, ended))
        return plans, predicted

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
        self.scheduler.items.remove(item)
        item.account.latency_seconds = time.perf_counter() - item.entered
        item.job.error = error
        return item.job

    def _too_large(self, item: Item) -> RecordError:
        return RecordError(
            "out of memory",
            f"A pass of {item.longest_pass:,} rows does not fit in the memory of "
            f"{self.network.device}, even alone. Use fewer frames or images, or no --cache.",
        )

    def _not_finite(self) -> RecordError:
        advice = " Try --dtype bfloat16." if self.network.dtype == torch.float16 else ""
        return RecordError("logits not finite", f"The model's logits are not finite.{advice}")
