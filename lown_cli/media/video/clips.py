"""Sampling a clip's frames as a player shows them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PIL import Image

from lown_cli.errors import RecordError
from lown_cli.media import content
from lown_cli.media.files import describe
from lown_cli.media.images import read_image
from lown_cli.media.source import Source
from lown_cli.media.video.animation import ANIMATIONS, read_animation
from lown_cli.media.video.container import damaged
from lown_cli.media.video.decord_reader import read_with_decord, vet_for_decord
from lown_cli.media.video.frames import as_shown
from lown_cli.media.video.inspection import Inspection, inspect_clip
from lown_cli.media.video.pyav_reader import read_with_pyav
from lown_cli.media.video.sampling import Sampling, sample_indices
from lown_cli.media.video.timeline import steady_timeline

# In all of a clip's frames. Past this, `auto` prefers PyAV, which gives the same pixels sooner.
_DECORD_PIXELS = 50_000_000


@dataclass
class Clip[T]:
    frames: list[T]
    indices: list[int]
    # "decord", "pyav", or "images" for extracted frames and animated WebP or AVIF.
    reader: str


def read_clip[T](
    source: Source | Sequence[Source],
    sampling: Sampling,
    shrink: Callable[[Image.Image], T],
    *,
    threads: int = 1,
    before_decord: Callable[[], None] = lambda: None,
) -> Clip[T]:
    """Sample a clip, or its extracted frames in the order given, or raise `RecordError`.

    `shrink` gets each distinct frame as soon as it is decoded, on up to `threads` threads at once.
    `before_decord` runs just before decord, which can hang, opens the file.
    """
    if not isinstance(source, Source):
        return _from_pictures(source, sampling, shrink)
    try:
        return _from_file(source, sampling, shrink, threads, before_decord)
    except RecordError:
        raise
    except Exception as error:  # Damaged files make PyAV raise built-in types too.
        # FFmpeg's own failures to allocate come from sizes that are nonsense.
        if type(error) is MemoryError:
            raise RecordError("out of memory", f"{source} does not fit in memory.") from error
        raise damaged(source, describe(error)) from error


def _clip[T](indices: list[int], found: dict[int, T], reader: str) -> Clip[T]:
    return Clip([found[index] for index in indices], indices, reader)


def _from_pictures[T](
    pictures: Sequence[Source], sampling: Sampling, shrink: Callable[[Image.Image], T]
) -> Clip[T]:
    if not pictures:
        raise RecordError("no frames", "The list of frames is empty.")
    name = f"The clip that begins with {pictures[0]}"
    if sampling.takes_a_part:
        message = f"{name} is made of pictures, which have no times for start and end to refer to."
        raise RecordError("frames without times", message)
    # Their rate is unknown, so take it to be the one asked for.
    indices = sample_indices(steady_timeline(len(pictures), sampling.fps or 1), sampling, name)
    found = {index: shrink(read_image(pictures[index])) for index in sorted(set(indices))}
    return _clip(indices, found, "images")


def _from_file[T](
    source: Source,
    sampling: Sampling,
    shrink: Callable[[Image.Image], T],
    threads: int,
    before_decord: Callable[[], None],
) -> Clip[T]:
    if source.image is not None:
        raise RecordError("not a video", f"{source} is a picture, not a video.")
    with source.open() as file:
        found = content.identify(file)
        if source.extent is not None:  # Or each decoder would read a copy of its own.
            source = replace(source, data=file.read())
    sample = partial(sample_indices, sampling=sampling, name=source)
    if found is not None and found in ANIMATIONS:
        return _clip(*read_animation(source, found, sample, shrink), "images")
    clip = inspect_clip(source)
    if sampling.reader == "decord" or (sampling.reader == "auto" and _suits_decord(clip)):
        indices = sample(clip.timeline)
        try:
            first = vet_for_decord(source, clip)
            before_decord()
            frames = read_with_decord(source, clip.timeline.count, first, indices, shrink)
            return _clip(indices, frames, "decord")
        except RecordError:
            if sampling.reader == "decord":
                raise
    shown = partial(as_shown, appearance=clip.appearance, source=source)
    return _clip(*read_with_pyav(source, clip, sample, lambda f: shrink(shown(f)), threads), "pyav")


def _suits_decord(clip: Inspection) -> bool:
    width, height = clip.first.width, clip.first.height
    # At odd sizes the two readers stretch the colour planes differently, and decord's way stands.
    return clip.timeline.count * width * height <= _DECORD_PIXELS or bool(width % 2 or height % 2)
