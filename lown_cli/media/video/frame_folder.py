"""Listing a folder of extracted frames."""

import re
from pathlib import Path

from lown_cli.errors import RecordError
from lown_cli.media.files import describe
from lown_cli.media.kinds import IMAGE_SUFFIXES


def frames_in(folder: Path) -> list[Path]:
    """The folder's pictures, with frame2 before frame10, or raise `RecordError`."""
    try:
        frames = [path for path in folder.iterdir() if _is_frame(path)]
    except OSError as error:
        message = f"{folder} cannot be read: {describe(error)}."
        raise RecordError("unreadable folder", message) from None
    if not frames:
        raise RecordError("no frames", f"{folder} is a folder with no pictures in it.")
    return sorted(frames, key=_natural_order)


def _is_frame(path: Path) -> bool:
    named_like_one = path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    return named_like_one and not path.is_dir()


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], path.name
