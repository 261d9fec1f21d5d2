"""Where a picture or a clip is: a file, a member of an archive, bytes or a PIL image."""

import hashlib
import io
import os
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import BinaryIO, Self

from PIL import Image

from lown_cli.errors import RecordError
from lown_cli.media.files import open_regular


@dataclass(frozen=True, eq=False)
class Source:
    """Its content is `image` or `data` if either is set, and otherwise lies in the file `path`."""

    # The file itself, or the archive or table that the content came from.
    path: Path | None = None
    # Which part of that file it is, such as a tar member's name or "row 3".
    part: str | None = None
    # The offset and size of a part that can be read where it lies.
    extent: tuple[int, int] | None = None
    data: bytes | None = field(default=None, repr=False)
    image: Image.Image | None = None
    # The number of the record that holds it, if it lies inside an archive or a table.
    record: int | None = None
    # The status of `path` when the record was read, if the content is read from there.
    status: os.stat_result | None = field(default=None, repr=False)
    # For a clip that is given as pictures. It has no content of its own.
    frames: tuple["Source", ...] = ()

    @classmethod
    def of(cls, given: "Self | str | os.PathLike[str] | bytes | Image.Image") -> "Source":
        if isinstance(given, Source):
            return given
        if isinstance(given, Image.Image):
            return cls(image=given)
        return cls(data=given) if isinstance(given, bytes) else cls(Path(given))

    def __str__(self) -> str:
        """How a message names it."""
        if self.path is None:
            if self.frames:
                return f"The frames from {self.frames[0]} on"
            return "The image given" if self.image else "The data given"
        return f"{self.path} ({self.part})" if self.part else str(self.path)

    @property
    def name(self) -> str | None:
        """`path` as text."""
        return str(self.path) if self.path else None

    @property
    def file(self) -> Path | None:
        """Its path, if it is a whole file of its own."""
        is_whole = self.part is None and self.data is None and not (self.image or self.frames)
        return self.path if is_whole else None

    def open(self) -> BinaryIO:
        """Its bytes, seekable. Raises `RecordError`. A PIL image has none: read `image` instead."""
        if self.data is not None:
            data = self.data
        else:
            assert self.path is not None
            file = open_regular(self.path)
            if self.extent is None:
                return file
            with file:
                file.seek(self.extent[0])
                data = file.read(self.extent[1])
        if not data:
            raise RecordError("empty file", f"{self} is an empty file.")
        return io.BytesIO(data)

    @property
    def size(self) -> int | None:
        if self.frames:
            return sum(frame.size or 0 for frame in self.frames)
        if self.data is not None:
            return len(self.data)
        return self.extent[1] if self.extent else self.status.st_size if self.status else None

    @property
    def bytes_held(self) -> int:
        """How much memory it takes while it waits."""
        pixels = 4 * self.image.width * self.image.height if self.image else 0
        return pixels + len(self.data or b"") + sum(frame.bytes_held for frame in self.frames)

    @cached_property
    def stamp(self) -> str | None:
        """Changes whenever the content may have, and needs no reading. None if it is in memory."""
        marks: list[object] = [(frame.path, frame.stamp) for frame in self.frames]
        if status := self.status:
            # The change time cannot be set, so it also betrays a copy that keeps the other times.
            marks = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        elif not marks or not all(frame.stamp for frame in self.frames):
            return None
        return hashlib.blake2b(repr((marks, self.extent)).encode(), digest_size=8).hexdigest()

    @property
    def identity(self) -> Hashable:
        """Equal only for sources with the same content. It reads no file."""
        if self.stamp:
            return self.path, self.stamp
        return self if self.data is None else self.sha256

    @cached_property
    def sha256(self) -> str:
        """What identifies it. Raises `RecordError` if it cannot be read."""
        if self.frames:
            digests = "".join(frame.sha256 for frame in self.frames)
            return hashlib.sha256(digests.encode()).hexdigest()
        if self.image:
            return hashlib.sha256(self.image.tobytes()).hexdigest()
        if self.data is not None:
            return hashlib.sha256(self.data).hexdigest()
        if self.status:
            _outwait_clock_tick(self.status)
            return _digest_in_place(self.path, self.extent, self.stamp)
        return _digest_in_place.__wrapped__(self.path, self.extent, None)


@lru_cache(maxsize=64)
def _digest_in_place(path: Path, extent: tuple[int, int] | None, _stamp: str | None) -> str:
    try:
        with Source(path, extent=extent).open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    except OSError as error:
        raise RecordError("unreadable file", f"Cannot read {path}: {error.strerror}.") from error


def _outwait_clock_tick(status: os.stat_result) -> None:
    """A file that was written a moment ago could be written again under the same stamp."""
    tick = 0.02 if status.st_ctime_ns % 10**9 else 2
    if 0 <= (age := time.time() - status.st_ctime) < tick:
        time.sleep(tick - age)
