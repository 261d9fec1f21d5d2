"""From any Pillow mode to 8-bit sRGB on a white background."""

from PIL import Image

from lown_cli.media.cicp import ColourCodes
from lown_cli.media.depth import eight_bit_grey
from lown_cli.media.profiles import to_srgb

_STRAIGHT_ALPHA = {"La": "LA", "RGBa": "RGBA"}


def flatten(image: Image.Image, codes: ColourCodes | None = None) -> Image.Image:
    """Return RGB pixels: `image` itself if it needs no change. `codes` outrank its profile."""
    codes = codes if codes and codes.need_converting else None
    profile = None if codes else image.info.get("icc_profile")
    if image.mode in _STRAIGHT_ALPHA:
        image = image.convert(_STRAIGHT_ALPHA[image.mode])
    elif image.mode == "F" or image.mode.startswith("I"):
        image = eight_bit_grey(image)

    alpha = None
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        alpha = image.getchannel("A")
    colours = to_srgb(image if image.mode == mode else image.convert(mode), profile)
    if codes:
        colours = codes.to_srgb(colours)
    if alpha is None:
        return colours
    page = Image.new("RGB", image.size, "white")
    page.paste(colours, mask=alpha)
    return page
