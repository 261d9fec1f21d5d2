"""A file of results that grows by whole lines."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from lown_cli.results.files import write_all, writing
from lown_cli.results.lines import is_torn


class Journal:
    def __init__(self, file: BinaryIO, path: Path) -> None:
        """`file` is unbuffered, and open for appending."""
        self.file, self.path = file, path
        self._whole_bytes = 0  # up to a torn last line
        self._is_mended = False

    def lines(self) -> Iterator[tuple[int, int, bytes]]:
        """Each line's number, offset and bytes."""
        with open(self.file.fileno(), "rb", closefd=False) as file:
            file.seek(0)
            for number, line in enumerate(file, 1):
                if is_torn(line):
                    return
                if line.strip():
                    yield number, self._whole_bytes, line
                self._whole_bytes += len(line)

    def read(self, offset: int, length: int) -> bytes:
        return os.pread(self.file.fileno(), length, offset).rstrip() + b"\n"

    def append(self, line: bytes) -> int:
        """Returns its offset."""
        with writing(self.path):
            offset = self.end()
            try:
                write_all(self.file, line)
            except OSError:
                self.file.truncate(offset)
                raise
        self._whole_bytes = offset + len(line)
        return offset

    def end(self) -> int:
        """Old content is first touched here, so a run that cannot start leaves it as it was."""
        if not self._is_mended:
            self._is_mended, size = True, self._whole_bytes
            if os.fstat(self.file.fileno()).st_size != size:
                self.file.truncate(size)
            if size and os.pread(self.file.fileno(), 1, size - 1) != b"\n":
                self._whole_bytes += self.file.write(b"\n")
        return self._whole_bytes

    def clear(self) -> None:
        with writing(self.path):
            self.file.truncate(0)
        self._whole_bytes, self._is_mended = 0, True

    def sync(self) -> None:
        with writing(self.path):
            os.fsync(self.file.fileno())
