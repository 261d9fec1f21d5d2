"""Decides, for each record, whether it is computed, reused, carried along or passed by."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lown_cli.errors import RecordError
from lown_cli.inputs.record import Record
from lown_cli.inputs.tasks import Task, make_tasks
from lown_cli.models.config import Config
from lown_cli.results.output import Output
from lown_cli.results.result import Outcome, failed
from lown_cli.results.sidecars import Sidecars
from lown_cli.settings.settings import Settings


@dataclass(frozen=True)
class Scope:
    """Narrows what a run computes. Stored answers to the other records are still kept."""

    shard: tuple[int, int] = (0, 1)
    limit: int | None = None
    sidecars: Sidecars | None = None
    # False for a pipe, which may never end, and so is not read past the limit.
    can_read_on: bool = True

    def count(self, records: int) -> int:
        return len(range(self.shard[0], min(records, self.limit or records), self.shard[1]))


def work_for(
    records: Iterable[Record],
    settings: Settings,
    config: Config,
    *,
    root: Path | None = None,
    output: Output | None = None,
    scope: Scope = Scope(),
) -> Iterator[Task | Outcome]:
    """Tasks to compute and outcomes that are known, in the input's order."""
    root, (shard, shards) = root or Path.cwd(), scope.shard
    for index, record in enumerate(records):
        is_past_limit = scope.limit is not None and index >= scope.limit
        is_in_scope = index % shards == shard and not is_past_limit
        if is_in_scope or (output and output.has_unclaimed_answers):
            for task in make_tasks(record, settings, config, root):
                if piece := _piece(task, is_in_scope, output, scope.sidecars):
                    yield piece
        if scope.limit is not None and index + 1 >= scope.limit:
            if not (output and output.has_unclaimed_answers):
                return
            if not scope.can_read_on:
                output.keep_unclaimed_answers()
                return


def _piece(
    task: Task, is_asked: bool, output: Output | None, sidecars: Sidecars | None
) -> Task | Outcome | None:
    try:
        if task.error:
            raise task.error
        is_asked = is_asked and not (sidecars and sidecars.skips(task))
    except RecordError as error:
        return failed(task, error) if is_asked else None
    piece = output.serve(task, is_asked=is_asked) if output else task
    return piece if is_asked or isinstance(piece, Outcome) else None
