"""Small pictures to embed in the page."""

import base64
import io
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from PIL import Image, JpegImagePlugin

from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from lown_cli.media.source import Source
from lown_cli.media.video.clips import read_clip
from lown_cli.media.video.sampling import Sampling

SIDE = 112
CLIP_FRAMES = 3


@lru_cache(maxsize=256)
def thumbnails(path: str, is_video: bool) -> list[str]:
    """Data URLs: one for an image, a few for a clip, and none for a file that cannot be read."""
    try:
        if is_video:
            return read_clip(
                Source.of(path), Sampling(CLIP_FRAMES, reader="pyav"), _data_url
            ).frames
        return [_data_url(_read_small(Path(path)))]
    except RecordError:
        return []


def _read_small(path: Path) -> Image.Image:
    # A JPEG can be decoded at an eighth of its size, several times faster.
    if path.is_file():
        with suppress(SyntaxError, OSError), JpegImagePlugin.JpegImageFile(path) as jpeg:
            jpeg.draft(None, (SIDE, SIDE))
            return read_image(jpeg).copy()
    return read_image(path)


def _data_url(image: Image.Image) -> str:
    image.thumbnail((SIDE, SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=70, method=0)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
