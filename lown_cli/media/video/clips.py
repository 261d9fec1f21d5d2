"""Sampling a clip's frames as a player shows them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import av
from PIL import Image

from lown_cli.errors import RecordError
from lown_cli.media.files import describe
from lown_cli.media.video.container import damaged
from lown_cli.media.video.decord_reader import decord_is_installed, read_with_decord, vet_for_decord
from lown_cli.media.video.inspection import Inspection, inspect_clip
from lown_cli.media.video.pyav_reader import read_with_pyav
from lown_cli.media.video.sampling import sample_indices

T = TypeVar("T")


@dataclass
class Clip(Generic[T]):
    frames: list[T]
    indices: list[int]
    reader: str


def read_clip(
    path: Path,
    frames: int,
    fps: float | None,
    reader: str,
    shrink: Callable[[Image.Image], T],
    before_decord: Callable[[], None] = lambda: None,
) -> Clip[T]:
    """Sample exactly `frames` frames, or with `fps` at most that many, or raise `RecordError`.

    `reader` is "auto", "decord" or "pyav". `shrink` gets each distinct frame as soon as it is
    decoded. `before_decord` runs just before decord, which can hang, opens the file.
    """
    sample = partial(sample_indices, frames=frames, fps=fps)
    try:
        clip = inspect_clip(path)
        if reader != "pyav":
            try:
                return _with_decord(path, clip, sample(clip.timeline), shrink, before_decord)
            except RecordError:
                if reader == "decord":
                    raise
        indices, found = read_with_pyav(path, clip, sample, shrink)
        return Clip([found[index] for index in indices], indices, "pyav")
    except RecordError:
        raise
    except av.FFmpegError as error:  # Includes failing to allocate a size that is nonsense.
        raise damaged(path, describe(error)) from error
    except MemoryError as error:
        raise RecordError("out of memory", f"{path} does not fit in memory.") from error
    except Exception as error:  # Damaged files make PyAV raise built-in types too.
        raise damaged(path, describe(error)) from error


def _with_decord(
    path: Path,
    clip: Inspection,
    indices: list[int],
    shrink: Callable[[Image.Image], T],
    before_decord: Callable[[], None],
) -> Clip[T]:
    if not decord_is_installed():
        message = f"{path} cannot be read with decord, which is not installed."
        raise RecordError("decord not installed", message)
    first = vet_for_decord(path, clip)
    before_decord()
    found = read_with_decord(path, clip.timeline.count, first, indices, shrink)
    return Clip([found[index] for index in indices], indices, "decord")
