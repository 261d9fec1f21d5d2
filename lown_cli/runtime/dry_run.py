"""Runs with no weights: reads each task's media, builds its prompt and bounds its cost."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from lown_cli import machine
from lown_cli.engine.ceiling import most_flops, sizes_of
from lown_cli.errors import RecordError
from lown_cli.inputs.tasks import Task
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.prompt import Vocabulary, check_length
from lown_cli.results.result import Outcome, failed
from lown_cli.runtime.answering import Answering
from lown_cli.runtime.media_pool import MOST_AHEAD, MediaPool, Reply
from lown_cli.runtime.ordering import MOST_BYTES_WAITING, Request
from lown_cli.settings.resolve import longer


@dataclass(frozen=True)
class Estimate:
    prompt: list[list[int]]
    visual_rows: list[int]  # of each picture
    most_flops: int


class DryRun:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config = checkpoint.config
        self._vocabulary = Vocabulary.of(checkpoint)
        self._cost, self._layout = sizes_of(checkpoint)

    def run(self, work: Iterable[Task | Outcome]) -> Iterator[Estimate | Outcome]:
        """In order: an estimate for each task that would run, and a failure for each other."""
        due: list[Request | Outcome] = []
        known: dict[Request, Estimate | Outcome] = {}

        def first_due() -> Estimate | Outcome:
            if isinstance(head := due.pop(0), Outcome):
                return head
            while head not in known:
                request, reply = media.take()
                known[request] = self._estimate(request.task, reply)
            return known.pop(head)

        with closing(MediaPool(self._config, machine.usable_cores())) as media:
            for piece in work:
                due.append(queued := Request(piece) if isinstance(piece, Task) else piece)
                if isinstance(queued, Request):
                    media.submit(queued)
                while len(due) > MOST_AHEAD or _bytes_held(due) > MOST_BYTES_WAITING:
                    yield first_due()
            while due:
                yield first_due()

    def show(self, estimate: Estimate) -> str:
        """The prompt as the model would get it."""
        first, *rest = self._vocabulary.show(estimate.prompt)
        pairs = zip(estimate.visual_rows, rest, strict=True)
        return first + "".join(f"[{rows:,} visual rows]{text}" for rows, text in pairs)

    def _estimate(self, task: Task, reply: Reply) -> Estimate | Outcome:
        try:
            if isinstance(reply, RecordError):
                raise reply
            answering, flops = Answering(task, reply, self._vocabulary), 0
            prompt, visual = answering.job.prompt, [*map(self._layout.count_rows, reply.pictures)]
            check_length(self._config, sum(map(len, prompt)), sum(visual))
            while True:
                flops += self._most_flops(answering, sum(visual))
                if (settings := longer(answering.task.settings)) is None:
                    return Estimate(prompt, visual, flops)
                answering = Answering(replace(task, settings=settings), reply, self._vocabulary)
        except RecordError as error:
            return failed(task, error)

    def _most_flops(self, answering: Answering, visual_rows: int) -> int:
        job, settings = answering.job, answering.task.settings
        rule, is_choice = settings.decoder, bool(settings.choices)
        return most_flops(
            self._cost,
            text_rows=sum(map(len, job.prompt)),
            visual_rows=visual_rows,
            fixed_rows=sum(map(self._layout.count_fixed_rows, job.pictures)),
            length=job.length,
            steps_by_block=answering.slots.most_steps(meets_quota=rule.meets_quota or is_choice),
            runs_text_only=rule.runs_text_only and not is_choice,
            cache=job.cache,
            pruner=job.pruner,
            max_looks=job.max_looks,
        )


def _bytes_held(due: list[Request | Outcome]) -> int:
    tasks = (each.task for each in due if isinstance(each, Request))
    return sum(source.bytes_held for task in tasks for source in task.sources)
