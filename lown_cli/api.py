"""The Python API. The commands use it too."""

import os
import threading
import time
import warnings
import weakref
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import Any, Self, cast

from lown_cli.engine.tuning import Tuning
from lown_cli.inputs.embedded import snapshot
from lown_cli.inputs.questions import check_templates
from lown_cli.inputs.record import Record
from lown_cli.inputs.tasks import Task
from lown_cli.models.checkpoint import open_checkpoint
from lown_cli.models.placement import announcement, choose_device, default_dtype, why_not_the_gpu
from lown_cli.options import Option, build, refuse_unknown
from lown_cli.results.result import Outcome, Result
from lown_cli.runtime.cluster.pool import Pool
from lown_cli.runtime.ordering import Backend, closed, in_order
from lown_cli.runtime.work import Scope, work_for
from lown_cli.settings.loading import MODEL_OPTIONS, Loading
from lown_cli.settings.resolve import resolve
from lown_cli.settings.settings import Settings


class Model:
    """A model whose weights are loaded once, by `load` or when a record first needs them.

    `name` is a known name, a hub id or a folder. The keywords are the command line's options for
    the device, such as `dtype="bfloat16"` or `int8=True`. Raises `LownError` if it cannot be run.
    """

    def __init__(self, name: str | os.PathLike[str] = "llada-v", **keywords: Any) -> None:
        refuse_unknown(keywords, MODEL_OPTIONS)
        self._tuning, loading = build(Tuning, keywords), build(Loading, keywords)
        self.checkpoint = open_checkpoint(os.fspath(name), loading.family)
        self._is_closed, self._resources = threading.Event(), ExitStack()
        # This also runs when a model is dropped without being closed.
        self._release = weakref.finalize(self, self._resources.close)
        self._pool = None
        if loading.ray or (loading.workers or 1) > 1:
            self._pool = Pool(loading.workers, loading.ray, loading.device)
            self._resources.callback(self._pool.close)
        self._device = self._pool.device if self._pool else choose_device(loading.device)
        self._dtype = loading.dtype or default_dtype(self.checkpoint, self._device)
        self._has_fallen_back = not loading.device and self._device.type == "cpu"
        self._backend: Backend | None = None
        self._loading, self._runs = threading.Lock(), count()
        self.load_seconds = 0.0

    @property
    def placement(self) -> str:
        """A sentence that says which device and dtype it takes."""
        return announcement(self._device, self._dtype, self._tuning)

    def load(self) -> Self:
        self._warn_of_idle_gpu()
        self._start_backend()
        return self

    def answer(
        self,
        records: Iterable[Mapping[str, Any]],
        *,
        media_root: str | os.PathLike[str] = ".",
        trace: bool = False,
        limit: int | None = None,
        dry_run: bool = False,
        **options: Any,
    ) -> Generator[Result, None, None]:
        """One result for each record, lazily and in order. A record that fails has an "error".

        An "image" is a path, bytes, a PIL image or a list of them. `options` are the command
        line's, such as `decoder="baseline"`. `records` is read a little ahead, in a thread.
        With `dry_run`, no weights are loaded, and only the records that would fail give results.
        """
        self._warn_of_idle_gpu()
        numbered = (
            Record(number, each, f"Record {number}") for number, each in enumerate(records, 1)
        )
        work = work_for(
            numbered,
            self.settings(options),
            self.checkpoint.config,
            root=Path(os.path.realpath(media_root)),
            scope=Scope(
                limit=limit if limit is None else Option(int, high=10**12).check("limit", limit)
            ),
        )
        if dry_run:
            from lown_cli.runtime.dry_run import DryRun

            weighed = DryRun(self.checkpoint).run(work)
            return _results(each for each in weighed if isinstance(each, Outcome))
        return _results(self.run(work, trace=trace))

    def settings(self, options: Mapping[str, Any], *, captioning: bool = False) -> Settings:
        checkpoint, tuning = self.checkpoint, self._tuning
        base = Settings(checkpoint.name, checkpoint.revision, self._dtype, tuning.fp8, tuning.int8)
        settings = resolve(base, checkpoint.config, options, captioning=captioning)
        check_templates(settings)
        return settings

    def run(
        self, work: Iterable[Task | Outcome], *, trace: bool = False
    ) -> Generator[Outcome, None, None]:
        """What `answer` and the commands share."""
        if self._is_closed.is_set():
            raise closed()
        return in_order(
            _of_run(work, next(self._runs), trace), self._start_backend, self._is_closed
        )

    def close(self) -> None:
        """Ends the workers and frees the weights, for good."""
        self._is_closed.set()
        with self._loading:
            self._backend = None
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _warn_of_idle_gpu(self) -> None:
        if self._has_fallen_back and why_not_the_gpu():
            warnings.warn(self.placement, stacklevel=3)

    def _start_backend(self) -> Backend:
        with self._loading:
            if self._is_closed.is_set():
                raise closed()
            if self._backend is None:
                began = time.perf_counter()
                self._backend = self._new_backend()
                self._resources.callback(self._backend.close)
                self.load_seconds += time.perf_counter() - began
            return self._backend

    def _new_backend(self) -> Backend:
        if self._pool:
            return self._pool.start(self.checkpoint, self._dtype, self._tuning)
        from lown_cli.runtime.local import LocalBackend

        return LocalBackend.load(self.checkpoint, self._device, self._dtype, self._tuning)


def _of_run(work: Iterable[Task | Outcome], run: int, trace: bool) -> Iterator[Task | Outcome]:
    for piece in work:
        if isinstance(piece, Task):
            piece.run, piece.trace = run, trace
        yield piece


def _results(outcomes: Generator[Outcome, None, None]) -> Generator[Result, None, None]:
    """Copies, so that the caller may change one result without changing the others."""
    with closing(outcomes):
        for outcome in outcomes:
            yield cast(Result, snapshot(outcome.result, (), depth=-1))
