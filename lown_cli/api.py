"""The Python API. The commands use it too."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any, Self

from lown_cli.engine.tuning import Tuning
from lown_cli.inputs.records import Entry
from lown_cli.inputs.tasks import Task, make_task
from lown_cli.models.checkpoint import open_checkpoint
from lown_cli.models.placement import choose_device, default_dtype
from lown_cli.options import build, refuse_unknown
from lown_cli.results.result import Result
from lown_cli.runtime.cluster.pool import Pool
from lown_cli.runtime.ordering import Backend, in_order
from lown_cli.settings.loading import MODEL_OPTIONS, Loading
from lown_cli.settings.resolve import resolve
from lown_cli.settings.settings import Settings


class Model:
    """A model whose weights are loaded once, by `load` or when a record first needs them.

    `name` is a known name, a hub id or a folder. The keywords are the command line's options.
    Raises `LownError` if the model cannot be run.
    """

    def __init__(self, name: str | os.PathLike[str] = "llada-v", **keywords: Any) -> None:
        refuse_unknown(keywords, MODEL_OPTIONS)
        self._tuning, loading = build(Tuning, keywords), build(Loading, keywords)
        workers, ray, device, dtype = loading.workers, loading.ray, loading.device, loading.dtype
        self.checkpoint = open_checkpoint(os.fspath(name), loading.family)
        self._pool = Pool(workers, ray, device) if ray or (workers or 1) > 1 else None
        self._device = self._pool.device if self._pool else choose_device(device)
        self._dtype = dtype or default_dtype(self.checkpoint, self._device)
        self._backend: Backend | None = None
        self._runs = count()
        self.load_seconds = 0.0

    def load(self) -> Self:
        self._start_backend()
        return self

    def answer(
        self,
        records: Iterable[Mapping[str, Any]],
        *,
        media_root: str | os.PathLike[str] = ".",
        trace: bool = False,
        **options: Any,
    ) -> Generator[Result, None, None]:
        """One result for each record, lazily and in order. A record that fails has an "error".

        An "image" is a path, a PIL image or a list of them. `options` are the command line's, such
        as `decoder="baseline"` or `block_length=32`. `records` is read a little ahead, in a thread.
        """
        entries = (
            Entry(number, record, f"Record {number}") for number, record in enumerate(records, 1)
        )
        return self.run(entries, self.settings(options), Path(media_root), trace=trace)

    def settings(self, options: Mapping[str, Any], *, captioning: bool = False) -> Settings:
        checkpoint = self.checkpoint
        base = Settings(
            checkpoint.name, checkpoint.revision, self._dtype, self._tuning.fp8, self._tuning.int8
        )
        return resolve(base, checkpoint.config, options, captioning=captioning)

    def run(
        self,
        entries: Iterable[Entry],
        settings: Settings,
        media_root: Path,
        *,
        trace: bool = False,
        reuse: Callable[[Task], Result | None] = lambda task: None,
    ) -> Generator[Result, None, None]:
        """What `answer` and the commands share. `reuse` may supply a stored answer."""
        config, root = self.checkpoint.config, Path(os.path.realpath(media_root))
        run = next(self._runs)
        tasks = (
            make_task(entry, settings, config, root, trace=trace, run=run) for entry in entries
        )
        work = ((reuse(task) or task) if isinstance(task, Task) else task for task in tasks)
        return in_order(work, self._start_backend)

    def close(self) -> None:
        """Ends the workers and frees the weights."""
        if self._backend:
            self._backend.close()
        if self._pool:
            self._pool.close()
        self._backend = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start_backend(self) -> Backend:
        if self._backend is None:
            began = time.perf_counter()
            if self._pool:
                self._backend = self._pool.start(self.checkpoint, self._dtype, self._tuning)
            else:
                from lown_cli.runtime.local import LocalBackend

                self._backend = LocalBackend.load(
                    self.checkpoint, self._device, self._dtype, self._tuning
                )
            self.load_seconds += time.perf_counter() - began
        return self._backend
