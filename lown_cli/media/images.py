"""Reading a picture as a viewer shows it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO, cast

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from lown_cli.errors import RecordError
from lown_cli.media import content
from lown_cli.media.cicp import ColourCodes
from lown_cli.media.jpeg import load_jpeg
from lown_cli.media.pixels import flatten
from lown_cli.media.quiet import muted_stderr
from lown_cli.media.source import Source
from lown_cli.media.strict import check_size, forgiving_side_chunks, strict_pillow
from lown_cli.media.tiff import open_unusual_tiff, prepare_tiff

# Only formats decoded in this process: Pillow would hand EPS, also inside IPTC, to Ghostscript.
# TGA has no signature, so it comes last.
_FORMATS = (
    *("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "TIFF", "JPEG2000"),
    *("ICO", "PSD", "QOI", "DDS", "PCX", "DIB", "TGA"),
)
_UNSUPPORTED = {content.JPEG_XL: "JPEG XL", content.SVG: "SVG"}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_EXIF_KEYS = ("exif", "Raw profile type exif")
_COLOUR_CODES = "colour codes"
_HEADER_BYTES = 2**16


def read_image(source: Source | str | os.PathLike[str] | bytes | Image.Image) -> Image.Image:
    """Return a new, upright sRGB picture without metadata, or raise `RecordError`."""
    source = Source.of(source)
    if source.image is not None:
        name = getattr(source.image, "filename", None) or source
        with strict_pillow(name):
            return as_shown(source.image, name)
    with opened(source) as image:
        return as_shown(image, source)


@contextmanager
def opened(source: Source) -> Iterator[Image.Image]:
    """The picture as stored. Whatever Pillow raises in the block becomes a `RecordError`."""
    with source.open() as file, strict_pillow(source):
        found = content.identify(file)
        with muted_stderr() if found is content.TIFF else nullcontext():
            yield _open(file, source, found)


def _open(file: BinaryIO, source: Source, found: content.Content | None) -> Image.Image:
    if found in _UNSUPPORTED:
        message = f"{source} cannot be read: {_UNSUPPORTED[found]} is not supported."
        raise RecordError("unsupported format", message)
    if found and found.kind != "image":
        raise content.wrong_content(source, found, "an image")
    if found is content.HEIC:
        return _open_heic(file, source)
    try:
        with forgiving_side_chunks() if found is content.PNG else nullcontext():
            image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if found is None:
            raise content.wrong_content(source, None, "an image") from None
        if found is content.TIFF:
            return open_unusual_tiff(file, source)
        raise ValueError(f"it starts like {found.name}, but its header is unreadable") from None
    if found is content.JPEG:
        return load_jpeg(image, file)
    if found is content.TIFF:
        prepare_tiff(cast(TiffImageFile, image))
    if found in (content.PNG, content.AVIF):
        _note_colour_codes(image, file)
    if found is content.PNG:
        _prepare_png(image)
    return image


def _note_colour_codes(image: Image.Image, file: BinaryIO) -> None:
    """Pillow reads neither PNG's cICP chunk nor AVIF's nclx box, which both precede the pixels."""
    position = file.tell()
    file.seek(0)
    header = file.read(_HEADER_BYTES)
    file.seek(position)
    if image.format == "PNG":
        stated = re.search(rb"(?s)\0\0\0\x04cICP(.)(.)", header)
    else:
        stated = (
            None if image.info.get("icc_profile") else re.search(rb"(?s)colrnclx(..)(..)", header)
        )
    if stated:
        image.info[_COLOUR_CODES] = ColourCodes(*map(int.from_bytes, stated.groups()))


def _colour_codes(image: Image.Image) -> ColourCodes | None:
    heic = None if image.info.get("icc_profile") else image.info.get("nclx_profile")
    if heic:
        return ColourCodes(heic["color_primaries"], heic["transfer_characteristics"])
    return image.info.get(_COLOUR_CODES)


def _open_heic(file: BinaryIO, source: Source) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise RecordError(
            "HEIC support not installed",
            f"{source} is a HEIC image, which needs pillow-heif: "
            "install lown's heic extra, or pip install pillow-heif.",
        ) from None
    return HeifImageFile(file)


def _prepare_png(image: ImageFile.ImageFile) -> None:
    # Pillow rescales these samples to 8 bits but not the transparent colour that refers to them.
    key, layout = image.info.get("transparency"), image.tile[0].args
    if key is not None and layout == "RGB;16B":
        image.info["transparency"] = tuple(sample >> 8 for sample in key)
    elif key is not None and layout in ("L;2", "L;4"):
        white = 3 if layout == "L;2" else 15
        image.info["transparency"] = (key & white) * 255 // white
    if image.info.get("default_image"):  # A stand-in for viewers that cannot animate.
        image.seek(1)


def as_shown(image: Image.Image, name: object) -> Image.Image:
    check_size(name, *image.size)
    if 0 in image.size:
        raise RecordError("empty image", f"{name} has no pixels.")
    # Loading comes first: it turns a TIFF and drops the tag, and finds a PNG's trailing EXIF.
    image.load()
    turn = _turn(image)
    shown = flatten(image, _colour_codes(image))
    if turn is not None:
        shown = shown.transpose(turn)
    elif shown is image:
        shown = image.copy()
    shown.info = {}  # Or reading the result again would turn and convert it a second time.
    return shown


def _turn(image: Image.Image) -> Image.Transpose | None:
    # `getexif` falls back on XMP, which viewers ignore, so show it the EXIF alone.
    bare = Image.Image()
    bare.info = {key: image.info[key] for key in _EXIF_KEYS if key in image.info}
    try:
        return _TURNS.get(bare.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture with unreadable EXIF as it is stored.
        return None
