"""From any Pillow mode to 8-bit sRGB on a white background."""

import numpy as np
from PIL import Image

from lown_cli.media.profiles import to_srgb

_TIFF_BITS_PER_SAMPLE = 258
_STRAIGHT_ALPHA = {"La": "LA", "RGBa": "RGBA"}


def flatten(image: Image.Image) -> Image.Image:
    """Return RGB pixels: `image` itself if it needs no change."""
    profile = image.info.get("icc_profile")
    if image.mode in _STRAIGHT_ALPHA:
        image = image.convert(_STRAIGHT_ALPHA[image.mode])
    elif image.mode == "F" or image.mode.startswith("I"):
        image = _eight_bit_grey(image)

    alpha = None
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        alpha = image.getchannel("A")
    colours = to_srgb(image if image.mode == mode else image.convert(mode), profile)
    if alpha is None:
        return colours
    page = Image.new("RGB", image.size, "white")
    page.paste(colours, mask=alpha)
    return page


def _eight_bit_grey(image: Image.Image) -> Image.Image:
    samples = np.asarray(image)
    levels = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    black, white = _grey_range(image, float(levels.min()), float(levels.max()))
    levels -= black
    levels *= 255 / (white - black)
    grey = Image.fromarray(levels.round(out=levels).clip(0, 255, out=levels).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return grey


def _grey_range(image: Image.Image, lowest: float, highest: float) -> tuple[float, float]:
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        bits = getattr(image, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE, (16,))[0]
        return 0, 2**bits - 1
    # Integer and float samples state no range, so take the first usual one that holds them.
    for white in (1, 255, 65535) if image.mode == "F" else (255, 65535):
        if lowest >= 0 and highest <= white:
            return 0, white
    return min(lowest, 0), max(highest, 0)
