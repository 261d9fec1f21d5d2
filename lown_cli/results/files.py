"""Writing files so that a crash or a slip of the hand destroys nothing."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from lown_cli.errors import LownError

_SNIFFED_BYTES = 2**16


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A crash leaves either the old file or the new one."""
    draft = draft_of(path)
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_replaceable(path: Path, kind: str, is_of_kind: Callable[[bytes], object]) -> None:
    """Refuses a file of another `kind` than is about to be written. It is judged by its start."""
    with writing(path):
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if not is_of_kind(file.read(_SNIFFED_BYTES)):
                    raise LownError(
                        f"--out would replace {path}, which is not {kind}. Give another --out."
                    )


@contextmanager
def document(path: Path, kind: str, is_of_kind: Callable[[bytes], object]) -> Iterator[BinaryIO]:
    """The file for what a command makes, such as a report."""
    check_replaceable(path, kind, is_of_kind)
    with writing(path):
        is_device = path.exists() and not path.is_file()
        with path.open("wb") if is_device else replacing(real_path(path)) as file:
            yield file


def real_path(path: Path) -> Path:
    """With links followed. Raises `OSError` for a loop of them."""
    try:
        return Path(os.path.realpath(path, strict=True))
    except FileNotFoundError:
        return Path(os.path.realpath(path))


def draft_of(path: Path) -> Path:
    """One name for each file, so that the next run clears away what a killed run left."""
    return path.with_name(f".lown-{crc32(os.fsencode(path.name)):08x}.tmp")


def write_all(file: BinaryIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]
    file.flush()


@contextmanager
def writing(name: Path | str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LownError(
            f"Cannot write {name}: {error.strerror or error}. Results already written are kept."
        ) from error
