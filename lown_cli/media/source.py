"""Where a picture or a clip is: a file, a member of an archive, bytes or a PIL image."""

import hashlib
import io
import os
from dataclasses import dataclass, field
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
            return "The image given" if self.image else "The data given"
        return f"{self.path} ({self.part})" if self.part else str(self.path)

    @property
    def file(self) -> Path | None:
        """Its path, if it is a whole file of its own."""
        return self.path if self.part is None and self.data is None and not self.image else None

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

    def sha256(self) -> str:
        if self.image:
            return hashlib.sha256(self.image.tobytes()).hexdigest()
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
