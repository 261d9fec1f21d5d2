"""Converting from an embedded ICC profile to sRGB."""

import io
import itertools
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_COLOUR_SPACES = {"L": "GRAY", "RGB": "RGB ", "CMYK": "CMYK"}
# The many sRGB profiles in circulation differ from each other by about this many levels.
_SRGB_TOLERANCE = 3


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Convert an L, RGB or CMYK image. Like a viewer, ignore a broken or ill-fitting profile."""
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if source.profile.xcolor_space != _COLOUR_SPACES[mode]:
            return None
        # LittleCMS's shortcut for grey is several levels off in the shadows.
        flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE
        srgb = ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=flags)
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    return None if mode != "CMYK" and _is_srgb(transform, mode) else transform


def _is_srgb(transform: ImageCms.ImageCmsTransform, mode: str) -> bool:
    """Judge by effect, because sRGB profiles go by many names."""
    colours = itertools.product(range(0, 256, 51), repeat=3)
    probe = Image.fromarray(np.array([list(colours)], np.uint8)).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"), int)
    return bool(np.abs(change).max() <= _SRGB_TOLERANCE)
