"""Sampling a clip's frames as a player shows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import av
from PIL import Image

from lown_cli.errors import RecordError
from lown_cli.media.files import describe
from lown_cli.media.images import read_image
from lown_cli.media.source import Source
from lown_cli.media.video.container import damaged
from lown_cli.media.video.decord_reader import decord_is_installed, read_with_decord, vet_for_decord
from lown_cli.media.video.inspection import Inspection, inspect_clip
from lown_cli.media.video.pyav_reader import read_with_pyav
from lown_cli.media.video.sampling import Sampling, Timeline, sample_indices

T = TypeVar("T")


@dataclass
class Clip(Generic[T]):
    frames: list[T]
    indices: list[int]
    reader: str


def read_clip(
    source: Source | Sequence[Source],
    sampling: Sampling,
    shrink: Callable[[Image.Image], T],
    *,
    threads: int = 1,
    before_decord: Callable[[], None] = lambda: None,
) -> Clip[T]:
    """Sample a clip, or its extracted frames in the order given, or raise `RecordError`.

    `shrink` gets each distinct frame as soon as it is decoded.
    `before_decord` runs just before decord, which can hang, opens the file.
    """
    if not isinstance(source, Source):
        indices = sample_indices(Timeline(len(source), 1), sampling.frames, None)
        found = {index: shrink(read_image(source[index])) for index in sorted(set(indices))}
        return Clip([found[index] for index in indices], indices, "images")
    sample = partial(sample_indices, frames=sampling.frames, fps=sampling.fps)
    try:
        clip = inspect_clip(source)
        if sampling.reader != "pyav":
            try:
                return _with_decord(source, clip, sample(clip.timeline), shrink, before_decord)
            except RecordError:
                if sampling.reader == "decord":
                    raise
        indices, found = read_with_pyav(source, clip, sample, shrink)
        return Clip([found[index] for index in indices], indices, "pyav")
    except RecordError:
        raise
    except av.FFmpegError as error:  # Includes failing to allocate a size that is nonsense.
        raise damaged(source, describe(error)) from error
    except MemoryError as error:
        raise RecordError("out of memory", f"{source} does not fit in memory.") from error
    except Exception as error:  # Damaged files make PyAV raise built-in types too.
        raise damaged(source, describe(error)) from error


def _with_decord(
    source: Source,
    clip: Inspection,
    indices: list[int],
    shrink: Callable[[Image.Image], T],
    before_decord: Callable[[], None],
) -> Clip[T]:
    if not decord_is_installed():
        message = f"{source} cannot be read with decord, which is not installed."
        raise RecordError("decord not installed", message)
    first = vet_for_decord(source, clip)
    before_decord()
    found = read_with_decord(source, clip.timeline.count, first, indices, shrink)
    return Clip([found[index] for index in indices], indices, "decord")
