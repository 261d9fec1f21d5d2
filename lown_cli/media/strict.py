"""Running Pillow under our limits, with a named cause for whatever it raises."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType

from PIL import Image, ImageFile, PngImagePlugin

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.media.files import describe

# Unpacked. Image generators store megabytes of text in a PNG, and Pillow stops at one.
_METADATA_BYTES = 64 * 2**20
_TRUNCATION_WORDS = ("truncated", "not enough", "end of file", "eof")
_changing_settings = threading.Lock()


@contextmanager
def strict_pillow(name: object) -> Iterator[None]:
    """Hold Pillow's process-wide settings at our values."""
    with (
        _changing_settings,
        warnings.catch_warnings(),
        _setting(Image, "MAX_IMAGE_PIXELS", limits.PIXELS),
        _setting(ImageFile, "LOAD_TRUNCATED_IMAGES", False),
        _setting(PngImagePlugin, "MAX_TEXT_CHUNK", _METADATA_BYTES),
        _setting(PngImagePlugin, "MAX_TEXT_MEMORY", _METADATA_BYTES),
    ):
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            yield
        except RecordError:
            raise
        except Exception as error:  # Damaged files make Pillow raise nearly every built-in type.
            raise _failure(name, error) from error


def forgiving_side_chunks() -> AbstractContextManager[None]:
    """While a PNG is opened, this excuses only faults in the chunks that hold no pixels."""
    return _setting(ImageFile, "LOAD_TRUNCATED_IMAGES", True)


def check_size(name: object, width: int, height: int) -> None:
    if width * height > limits.PIXELS:
        raise _too_many_pixels(name)


@contextmanager
def _setting(module: ModuleType, name: str, value: object) -> Iterator[None]:
    saved = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, saved)


def _failure(name: object, error: Exception) -> RecordError:
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return _too_many_pixels(name)
    if isinstance(error, MemoryError):
        return RecordError("out of memory", f"{name} does not fit in memory.")
    if "MAX_TEXT" in str(error):
        message = f"{name} has too much metadata: the limit is {_METADATA_BYTES >> 20} MiB."
        return RecordError("too much metadata", message)
    if any(word in str(error).lower() for word in _TRUNCATION_WORDS):
        return RecordError("truncated image", f"{name} is a truncated image.")
    message = f"{name} is a damaged or truncated image: {describe(error)}."
    return RecordError("damaged image", message)


def _too_many_pixels(name: object) -> RecordError:
    message = f"{name} has too many pixels: the limit is {limits.PIXELS:,}."
    return RecordError("too many pixels", message)
