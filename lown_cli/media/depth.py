"""Scaling 16-bit, 32-bit and float samples to 8 bits."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

_GDAL_NO_DATA = 42113
_WHITE_IS_ZERO = 0
_UNSIGNED = (1,)
# Neither this share of stray samples at each end, nor a slight overshoot, changes the range.
_STRAYS, _OVERSHOOT = 0.001, 0.25
# Samples that fill less of a usual range than this are a depth map or the like, not a dark photo.
_LEAST_FILL = 1 / 8


def eight_bit_grey(image: Image.Image) -> Image.Image:
    samples, tags = np.asarray(image), getattr(image, "tag_v2", {})
    if image.mode == "I" and tags and tags.get(SAMPLEFORMAT, _UNSIGNED) == _UNSIGNED:
        samples = samples.view(np.uint32)  # Pillow has only signed 32-bit samples.
    white = None
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        white = 2 ** tags.get(BITSPERSAMPLE, (16,))[0] - 1
    grey = Image.fromarray(eight_bit(samples, tags, white))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return grey


def eight_bit(
    samples: NDArray[Any], tags: Mapping[int, Any], white: float | None
) -> NDArray[np.uint8]:
    """`tags` are a TIFF's. Without `white` the range is inferred. Missing data comes out black."""
    levels = samples.astype(np.float32)
    missing = ~np.isfinite(levels)
    with suppress(KeyError, TypeError, ValueError):
        missing |= levels == np.float32(tags[_GDAL_NO_DATA])
    levels[missing] = 0
    black, white = (0, white) if white else _likely_range(levels, samples.dtype.kind == "f")
    if tags.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO:
        black, white = white, black
    levels -= black
    levels *= 255 / (white - black)
    levels[missing] = 0
    return levels.round(out=levels).clip(0, 255, out=levels).astype(np.uint8)


def _likely_range(levels: NDArray[np.float32], is_float: bool) -> tuple[float, float]:
    """The first usual range that suits the samples, or else their own."""
    lit = levels[levels != 0]
    if not lit.size:
        return 0, 1
    low, high = np.quantile(lit, (_STRAYS, 1 - _STRAYS), method="nearest").tolist()
    if low >= -_OVERSHOOT * high:
        if is_float and high <= 1 + _OVERSHOOT:
            return 0, 1
        for white in (255, 65535):
            if _LEAST_FILL <= high / white <= 1 + _OVERSHOOT:
                return 0, white
    return min(low, 0), max(high, 0)
