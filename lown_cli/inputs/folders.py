"""Turns the files and folders named on a command line into records."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from lown_cli.errors import RecordError
from lown_cli.inputs.records import Entry
from lown_cli.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from lown_cli.settings.presets import PRESETS

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def caption_entries(
    paths: Iterable[Path], preset: str | None, *, has_question: bool, clips_only: bool = False
) -> Iterator[Entry]:
    """A file named directly is always taken. In a folder, its suffix decides."""
    suffixes = VIDEO_SUFFIXES if clips_only else MEDIA_SUFFIXES
    wording = None if has_question else PRESETS[preset or "detailed"].caption
    visited: set[str] = set()
    found = (file for path in paths for file in _walk(path, suffixes, visited))
    for number, (path, error) in enumerate(found, 1):
        kind = "video" if clips_only or path.suffix.lower() in VIDEO_SUFFIXES else "image"
        record = {"id": str(path), kind: str(path)}
        if wording:
            record["question"] = wording.format(kind)
        yield Entry(number, record, f"File {number}", error)


def is_media(name: str, suffixes: frozenset[str] = MEDIA_SUFFIXES) -> bool:
    # Hidden files include the "._a.jpg" stubs that macOS leaves beside pictures.
    return not name.startswith(".") and os.path.splitext(name)[1].lower() in suffixes


def _walk(
    path: Path, suffixes: frozenset[str], visited: set[str]
) -> Iterator[tuple[Path, RecordError | None]]:
    if not path.is_dir():
        yield path, None
        return
    # Links to folders are followed, but no folder is walked twice.
    if (real := os.path.realpath(path)) in visited:
        return
    visited.add(real)
    try:
        with os.scandir(path) as listing:
            children = sorted((child.name, os.path.isdir(child)) for child in listing)
    except OSError as error:
        yield path, RecordError("unreadable folder", f"Cannot list {path}: {error.strerror}.")
        return
    for name, is_folder in children:
        if is_folder and not name.startswith("."):
            yield from _walk(path / name, suffixes, visited)
        elif is_media(name, suffixes):
            yield path / name, None
