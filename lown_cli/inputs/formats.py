"""Which reader a file needs. A new format is a file in this folder, and its suffix below."""

import os
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from lown_cli.errors import LownError
from lown_cli.inputs.json_document import is_document, read_document
from lown_cli.inputs.json_text import BLANK
from lown_cli.inputs.jsonl import read_jsonl
from lown_cli.inputs.record import Record
from lown_cli.inputs.shard import read_shard
from lown_cli.inputs.table import read_table
from lown_cli.media import content
from lown_cli.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES

Reader = Callable[[BinaryIO, Path], Iterator[Record]]

COUNTING_SECONDS = 0.2


def read_json(file: BinaryIO, path: Path) -> Iterator[Record]:
    return (read_document if is_document(file, path) else read_jsonl)(file, path)


def read_parquet(file: BinaryIO, path: Path) -> Iterator[Record]:
    # Imported on first use, since pyarrow takes time and memory.
    return import_module("lown_cli.inputs.parquet").read_parquet(file, path)


READERS: dict[str, Reader] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".csv", ".tsv"), read_table),
    **dict.fromkeys((".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"), read_shard),
    ".parquet": read_parquet,
}


def reader_by_name(name: str) -> Reader | None:
    lower = name.lower()
    return next((reader for suffix, reader in READERS.items() if lower.endswith(suffix)), None)


def reader_for(path: Path, *, expects_media: bool) -> Reader | None:
    """None for a picture or a clip. `expects_media` settles a file that shows no sign of either."""
    if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        return None
    try:
        with path.open("rb") as file:
            found, start = content.identify(file), file.read(1024)
    except OSError:
        found, start = None, b""
    if start[257:262] == b"ustar":
        return read_shard
    if start.lstrip(BLANK).startswith(b"{"):
        return read_json
    if start.startswith(b"PAR1"):
        return read_parquet
    if reader := reader_by_name(path.name):
        return reader
    return None if expects_media or (found and found.kind != "other") else read_json


def read_file(path: Path, reader: Reader) -> Iterator[Record]:
    """Raises `LownError` if the file as a whole cannot be read."""
    absolute = Path(os.path.realpath(path.parent), path.name)
    root = absolute.parent
    try:
        with path.open("rb") as file:
            for record in reader(file, absolute if reader is read_shard else path):
                record.file, record.root = absolute, root
                yield record
    except OSError as error:
        raise LownError(f"Cannot read {path}: {error.strerror or error}.") from error


def estimate_records(path: Path, reader: Reader) -> int:
    """Exact for a small file. For a large one, scaled up from a moment's reading."""
    deadline, count = time.monotonic() + COUNTING_SECONDS, 0
    with path.open("rb") as file:
        if reader is read_parquet:
            return import_module("lown_cli.inputs.parquet").count_rows(file, path)
        size = os.fstat(file.fileno()).st_size
        for count, _ in enumerate(reader(file, path), 1):
            if time.monotonic() > deadline and 0 < (position := file.tell()) < size:
                return round(count * size / position)
    return count
