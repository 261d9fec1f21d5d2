"""Replacing a file so that a crash leaves either the old one or the new one."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from lown_cli.errors import LownError
from lown_cli.results.result import holds_results


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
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


def write_document(path: Path, text: str, *, sources: Iterable[Path]) -> None:
    """Writes what a command has made from `sources`, but never over results."""
    try:
        if path.is_file() and (any(map(path.samefile, sources)) or holds_results(path)):
            raise LownError(f"--out would replace the results in {path}. Give another --out.")
        if path.exists() and not path.is_file():
            path.write_text(text, "utf-8")
            return
        with replacing(path.resolve()) as file:
            file.write(text.encode())
    except OSError as error:
        raise LownError(f"Cannot write {path}: {error.strerror}.") from error


def draft_of(path: Path) -> Path:
    """One name for each file, so that the next run clears away what a killed run left."""
    return path.with_name(f".lown-{crc32(os.fsencode(path.name)):08x}.tmp")
