"""Reading an animated WebP or AVIF picture as a clip."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageSequence

from lown_cli.media import content
from lown_cli.media.images import as_shown, opened
from lown_cli.media.source import Source
from lown_cli.media.video.container import check_frame_size
from lown_cli.media.video.timeline import Timeline, measure_timeline

ANIMATIONS = (content.WEBP, content.AVIF)
# Browsers show a frame that asks for this little or less for a tenth of a second.
_TOO_FAST_MS, _IN_ITS_PLACE_MS = 10, 100


def read_animation[T](
    source: Source,
    found: content.Content,
    sample: Callable[[Timeline], list[int]],
    shrink: Callable[[Image.Image], T],
) -> tuple[list[int], dict[int, T]]:
    """Return the frame numbers sampled, and the shrunk frame for each number."""
    with opened(source) as image:
        if not getattr(image, "is_animated", False):
            raise content.wrong_content(source, found, "a video")
        check_frame_size(source, *image.size)
        lengths = np.array([_milliseconds(frame) for frame in ImageSequence.Iterator(image)])
        starts = (np.cumsum(lengths) - lengths) / 1000
        indices = sample(measure_timeline(starts, lengths[-1] / 1000, 1000 / lengths.mean()))
        frames = ImageSequence.Iterator(image)
        return indices, {i: shrink(as_shown(frames[i], source)) for i in sorted(set(indices))}


def _milliseconds(frame: Image.Image) -> float:
    frame.load()  # Pillow learns a frame's length by decoding it.
    stated = frame.info.get("duration", 0)
    return stated if stated > _TOO_FAST_MS else _IN_ITS_PLACE_MS
