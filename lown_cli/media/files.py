"""Opening a media file without blocking, with a named cause when that fails."""

import io
import os
import stat
from pathlib import Path

from lown_cli.errors import RecordError


def open_regular(path: Path) -> io.BufferedReader:
    """Open a regular file that holds at least one byte."""
    try:
        # Look before opening: a FIFO would block, and a device can react to being opened.
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise RecordError("not a file", f"{path} is a directory, not a file.")
        if not stat.S_ISREG(status.st_mode):
            raise RecordError("not a file", f"{path} is a pipe, socket or device, not a file.")
        if status.st_size == 0:
            raise RecordError("empty file", f"{path} is an empty file.")
        return open(path, "rb")
    except (FileNotFoundError, NotADirectoryError):
        raise RecordError("missing file", f"{path} does not exist.") from None
    except PermissionError:
        message = f"{path} cannot be read: permission denied."
        raise RecordError("permission denied", message) from None
    except (OSError, ValueError) as error:  # ValueError: a NUL or lone surrogate in the name
        message = f"{path} cannot be read: {describe(error)}."
        raise RecordError("unreadable file", message) from None


def describe(error: Exception) -> str:
    """A library's own words for a failure, cut to fit inside a sentence."""
    text = str(getattr(error, "strerror", None) or error).strip() or type(error).__name__
    return text.splitlines()[0][:200].rstrip(".")
