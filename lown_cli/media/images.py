"""Reading a picture as a viewer shows it."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import BinaryIO

from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.media import content
from lown_cli.media.files import describe
from lown_cli.media.pixels import flatten
from lown_cli.media.quiet import muted_stderr
from lown_cli.media.source import Source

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
_TRUNCATION_WORDS = ("truncated", "not enough", "end of file", "eof")
_changing_settings = threading.Lock()


def read_image(source: Source | str | os.PathLike[str] | bytes | Image.Image) -> Image.Image:
    """Return a new, upright sRGB picture without metadata, or raise `RecordError`."""
    source = Source.of(source)
    if source.image is not None:
        name = getattr(source.image, "filename", None) or source
        with _strict_pillow(name):
            return _as_shown(source.image, name)
    with source.open() as file, _strict_pillow(source):
        found = content.identify(file)
        with muted_stderr() if found is content.TIFF else nullcontext():
            return _as_shown(_open(file, source, found), source)


@contextmanager
def _strict_pillow(name: object) -> Iterator[None]:
    """Hold Pillow's process-wide settings at our values, and name whatever it raises."""
    with _changing_settings, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        saved = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = limits.PIXELS, False
        try:
            yield
        except RecordError:
            raise
        except Exception as error:  # Damaged files make Pillow raise nearly every built-in type.
            raise _failure(name, error) from error
        finally:
            Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = saved


def _failure(name: object, error: Exception) -> RecordError:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return _too_many_pixels(name)
    if isinstance(error, MemoryError):
        return RecordError("out of memory", f"{name} does not fit in memory.")
    if any(word in str(error).lower() for word in _TRUNCATION_WORDS):
        return RecordError("truncated image", f"{name} is a truncated image.")
    message = f"{name} is a damaged or truncated image: {describe(error)}."
    return RecordError("damaged image", message)


def _too_many_pixels(name: object) -> RecordError:
    message = f"{name} has too many pixels: the limit is {limits.PIXELS:,}."
    return RecordError("too many pixels", message)


def _open(file: BinaryIO, source: Source, found: content.Content | None) -> Image.Image:
    if found in _UNSUPPORTED:
        message = f"{source} cannot be read: {_UNSUPPORTED[found]} is not supported."
        raise RecordError("unsupported format", message)
    if found and found.kind != "image":
        raise content.wrong_content(source, found, "an image")
    if found is content.HEIC:
        return _open_heic(file, source)
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if found is None:
            raise content.wrong_content(source, None, "an image") from None
        raise ValueError(f"it starts like {found.name}, but its header is unreadable") from None
    if image.format == "PNG":
        _prepare_png(image)
    return image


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


def _as_shown(image: Image.Image, name: object) -> Image.Image:
    if image.width * image.height > limits.PIXELS:
        raise _too_many_pixels(name)
    if 0 in image.size:
        raise RecordError("empty image", f"{name} has no pixels.")
    # Loading comes first: it turns a TIFF and drops the tag, and finds a PNG's trailing EXIF.
    image.load()
    turn = _turn(image)
    shown = flatten(image)
    if turn is not None:
        shown = shown.transpose(turn)
    elif shown is image:
        shown = image.copy()
    shown.info = {}  # Or reading the result again would turn and convert it a second time.
    return shown


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers show a picture with unreadable EXIF as it is stored.
        return None
