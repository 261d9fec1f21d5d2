"""Replacing a file so that a crash leaves either the old one or the new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zlib import crc32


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


def draft_of(path: Path) -> Path:
    """One name for each file, so that the next run clears away what a killed run left."""
    return path.with_name(f".lown-{crc32(os.fsencode(path.name)):08x}.tmp")
