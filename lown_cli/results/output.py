"""Where results go: a stream, or a file that a later run can resume."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

from lown_cli.inputs.tasks import Task
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.results.files import real_path, write_all, writing
from lown_cli.results.identity import Sight
from lown_cli.results.journal import Journal
from lown_cli.results.lines import to_line
from lown_cli.results.lock import Lock, busy
from lown_cli.results.result import Outcome, Result
from lown_cli.results.results_file import ResultsFile
from lown_cli.settings.settings import Settings


class Output(Protocol):
    # What the summary should say of the file, once the run has ended.
    notes: list[str]

    @property
    def has_unclaimed_answers(self) -> bool: ...
    def keep_unclaimed_answers(self) -> None:
        """For a run that will not read its input to the end."""

    def serve(self, task: Task, *, is_asked: bool) -> Outcome | Task:
        """A stored answer to the task, or what is left to compute."""

    def write(self, outcome: Outcome) -> None: ...


class Stream:
    has_unclaimed_answers = False

    def __init__(
        self, file: BinaryIO, name: str, render: Callable[[Result], bytes] = to_line
    ) -> None:
        self._file, self._name, self._render = file, name, render
        self.notes: list[str] = []

    def keep_unclaimed_answers(self) -> None:
        pass

    def serve(self, task: Task, *, is_asked: bool) -> Task:
        return task

    def write(self, outcome: Outcome) -> None:
        with writing(self._name):
            write_all(self._file, self._render(outcome.result))


@contextmanager
def open_results(
    path: Path, checkpoint: Checkpoint, settings: Settings, *, overwrite: bool = False
) -> Iterator[Output]:
    """Leaving the block with no exception finishes the file."""
    with writing(path):
        is_new = not path.exists()
        is_device = not is_new and not path.is_file()
        path = path if is_device else real_path(path)
        file = path.open("wb" if is_device else "a+b", buffering=0)
    with file, Lock(path) as lock:
        if is_device:
            yield Stream(file, str(path))
            return
        with writing(path):
            lock.hold(file)
            # The other run may have renamed its finished file into place since we opened this one.
            if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                raise busy(path)
        try:
            results = ResultsFile(Journal(file, path), Sight(checkpoint, settings), lock, overwrite)
            with closing(results):
                results.scan()
                yield results
                results.finish()
        except BaseException:
            if is_new and path.exists() and path.stat().st_size == 0:
                path.unlink(missing_ok=True)
            raise
