"""Walks a folder for pictures, clips and shards, and counts what it passes over."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.companions import parse_companion
from lown_cli.inputs.formats import read_file, read_parquet, read_shard, reader_by_name
from lown_cli.inputs.paths import find_file
from lown_cli.inputs.record import Record
from lown_cli.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
# Where a NAS, an unzipped Mac archive or Windows keeps thumbnails and deleted files.
_SYSTEM_FOLDERS = {
    *("@eadir", "@__thumb", "@recycle", "@recently-snapshot", "#recycle", "#snapshot"),
    *("__macosx", "$recycle.bin", "system volume information", "lost+found"),
}

# The rows of imagefolder's metadata, by the file that each describes.
Rows = dict[str, list[Record]]


def is_media(name: str, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> bool:
    # Hidden files include the "._a.jpg" stubs that macOS leaves beside pictures.
    return not name.startswith(".") and os.path.splitext(name)[1].lower() in suffixes


def describes_a_shard(path: Path) -> bool:
    """Beside each shard, img2dataset writes a table with no pixels and a file of statistics."""
    stem = str(path).removesuffix("_stats.json").removesuffix(".parquet")
    if stem == str(path) or not (os.path.isfile(f"{stem}.tar") or os.path.isdir(stem)):
        return False
    return path.suffix == ".json" or not _holds_pixels(path)


def _holds_pixels(path: Path) -> bool:
    from lown_cli.inputs.parquet import holds_pixels

    return holds_pixels(path)


class Walk:
    def __init__(self, *, clips_only: bool) -> None:
        self.passed_over: Counter[str] = Counter()
        self._clips_only = clips_only
        self._suffixes = VIDEO_SUFFIXES if clips_only else MEDIA_SUFFIXES
        self._visited: set[str] = set()
        self._files = 0

    def file(self, path: Path, row: Record | None = None) -> Record:
        """The record of a picture or a clip, with its `row` of metadata if it has one."""
        kind = "video" if self._clips_only or path.suffix.lower() in VIDEO_SUFFIXES else "image"
        self._files += 1
        name = str(path)
        implied: dict[str, Callable[[], Any]] = {
            "name": lambda: path.name,
            "folder": lambda: os.path.basename(os.path.dirname(os.path.abspath(path))),
            "path": lambda: name,
            **{suffix: partial(_companion, path, suffix) for suffix in ("txt", "json")},
        }
        fields = {"id": name, **(row.fields if row else {}), kind: name}
        return Record(self._files, fields, f"File {self._files}", name=name, implied=implied)

    def folder(self, path: Path, rows: Rows | None = None) -> Iterator[Record | Path]:
        """In name order: a record for each picture or clip, and the path of each shard."""
        # Links to folders are followed, but no folder is walked twice.
        if (real := os.path.realpath(path)) in self._visited:
            return
        self._visited.add(real)
        try:
            with os.scandir(path) as listing:
                children = {child.name: _is_folder(child) for child in listing}
        except OSError as error:
            record = self.file(path)
            record.error = RecordError(
                "unreadable folder", f"Cannot list {path}: {error.strerror}."
            )
            yield record
            return
        metadata = next(
            (name for name in METADATA if name in children and (path / name).is_file()), None
        )
        own = _rows_of(path / metadata) if metadata else {}
        rows = own or rows or {}
        # An archive among loose pictures is more likely their backup than more of them.
        takes_shards = not any(map(is_media, children))
        for name, is_folder in sorted(children.items()):
            child = path / name
            if name.startswith(".") or name.lower() in _SYSTEM_FOLDERS:
                self.passed_over["hidden or system folder" if is_folder else "hidden"] += 1
            elif is_folder:
                yield from self.folder(child, rows)
            elif is_media(name, self._suffixes):
                described = rows.pop(os.path.normpath(child), None) if rows else None
                yield from [self.file(child, row) for row in described or []] or [self.file(child)]
            elif takes_shards and _is_shard(child):
                yield child
            elif not (own and name == metadata):
                self.passed_over[child.suffix.lower() or "no suffix"] += 1
        # These name files that the walk did not find: each is tried, and may fail, as a record.
        for name, described in own.items():
            if not is_media(name) or is_media(name, self._suffixes):
                yield from (self.file(Path(name), row) for row in described)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _is_shard(path: Path) -> bool:
    reader = reader_by_name(path.name)
    if reader is None or not path.is_file():
        return False
    return reader is read_shard or (reader is read_parquet and _holds_pixels(path))


def _rows_of(metadata: Path) -> Rows:
    reader, rows = reader_by_name(metadata.name), defaultdict(list)
    assert reader is not None
    try:
        for row in read_file(metadata, reader):
            name = row.fields.get("file_name") if isinstance(row.fields, dict) else None
            if not row.error and isinstance(name, str) and name:
                rows[os.path.normpath(metadata.parent / name)].append(row)
    except LownError:
        return {}  # It is some other program's file, and is counted as passed over.
    return dict(rows)


def _companion(media: Path, suffix: str) -> Any:
    for path in (media.with_name(f"{media.name}.{suffix}"), media.with_suffix(f".{suffix}")):
        if path.is_file():
            return parse_companion(find_file(str(path), Path()), suffix)
    raise KeyError(suffix)
