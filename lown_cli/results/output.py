"""Where results go: a stream, or a file that a later run can resume."""

import fcntl
import json
import os
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

from lown_cli.errors import LownError
from lown_cli.inputs.tasks import Task
from lown_cli.results.files import draft_of, replacing
from lown_cli.results.result import Result, Reused, to_line
from lown_cli.results.stored import StoredAnswers
from lown_cli.settings.settings import Settings


class Output(Protocol):
    def reuse(self, task: Task) -> Reused | None: ...
    def write(self, result: Result) -> None: ...


class Stream:
    def __init__(self, file: BinaryIO, name: str, render: Callable[[Result], bytes]) -> None:
        self._file, self._name, self._render = file, name, render

    def reuse(self, task: Task) -> None:
        return None

    def write(self, result: Result) -> None:
        with _writing(self._name):
            _write_all(self._file, self._render(result))


class ResultsFile:
    """New results are appended. At the end, one atomic rename puts the lines in order."""

    def __init__(self, file: BinaryIO, path: Path, settings: Settings, *, overwrite: bool) -> None:
        self._file, self._path = file, path
        self._stored = StoredAnswers()
        if not overwrite:
            with open(file.fileno(), "rb", closefd=False) as lines:
                lines.seek(0)
                try:
                    self._stored.scan(lines, path, settings)
                except LownError as error:
                    advice = "It is left as it is. Give another --out, or --overwrite."
                    raise LownError(f"{error} {advice}") from error
        self._size: int | None = None
        # For each line of the finished file: where it is now, and its new id or 0.
        self._offsets, self._lengths, self._new_ids = array("q"), array("q"), array("q")

    def reuse(self, task: Task) -> Reused | None:
        return self._stored.take(task, self._file.fileno())

    def write(self, result: Result) -> None:
        if isinstance(result, Reused):
            self._keep(result.place, result["id"] if result.is_renumbered else 0)
            return
        line = to_line(result)
        with _writing(self._path):
            offset = self._end()
            try:
                _write_all(self._file, line)
            except OSError:
                self._file.truncate(offset)
                raise
        self._size = offset + len(line)
        self._add_line(offset, len(line))

    def finish(self) -> None:
        for place in self._stored.not_taken():
            self._keep(place)
        with _writing(self._path):
            draft_of(self._path).unlink(missing_ok=True)
            if self._is_in_order():
                os.fsync(self._file.fileno())
                return
            with replacing(self._path) as ordered:
                lines = zip(self._offsets, self._lengths, self._new_ids, strict=True)
                for offset, length, new_id in lines:
                    line = os.pread(self._file.fileno(), length, offset).rstrip() + b"\n"
                    ordered.write(to_line(json.loads(line) | {"id": new_id}) if new_id else line)

    def _end(self) -> int:
        """The old content is first touched here, so a run that cannot start leaves it whole."""
        if self._size is None:
            self._size = self._stored.whole_bytes
            if os.fstat(self._file.fileno()).st_size != self._size:
                self._file.truncate(self._size)
            if self._size and os.pread(self._file.fileno(), 1, self._size - 1) != b"\n":
                self._size += self._file.write(b"\n")
        return self._size

    def _keep(self, place: int, new_id: int = 0) -> None:
        self._add_line(self._stored.offsets[place], self._stored.lengths[place], new_id)

    def _add_line(self, offset: int, length: int, new_id: int = 0) -> None:
        self._offsets.append(offset)
        self._lengths.append(length)
        self._new_ids.append(new_id)

    def _is_in_order(self) -> bool:
        size, end = self._end(), 0
        for offset, length in zip(self._offsets, self._lengths, strict=True):
            if offset != end:
                return False
            end += length
        return end == size and not any(self._new_ids)


@contextmanager
def open_results(path: Path, settings: Settings, *, overwrite: bool) -> Iterator[Output]:
    is_new = not path.exists()
    if not is_new and not path.is_file():
        with _writing(path):
            device = path.open("wb", buffering=0)
        with device:
            yield Stream(device, str(path), to_line)
        return
    path = path.resolve()
    with _writing(path):
        file = path.open("a+b", buffering=0)
    with file:
        _lock(file, path)
        try:
            results = ResultsFile(file, path, settings, overwrite=overwrite)
            yield results
            results.finish()
        except BaseException:
            if is_new and os.fstat(file.fileno()).st_size == 0:
                path.unlink(missing_ok=True)
            raise


def _lock(file: BinaryIO, path: Path) -> None:
    busy = LownError(f"Another run is writing {path}. Wait for it, or give another --out.")
    with _writing(path):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise busy from None
        # The other run may have renamed its finished file into place since we opened this one.
        if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
            raise busy


def _write_all(file: BinaryIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
    file.flush()


@contextmanager
def _writing(name: Path | str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LownError(
            f"Cannot write {name}: {error.strerror}. Results already written are kept."
        ) from error
