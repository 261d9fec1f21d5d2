"""Telling a JPEG that lacks only its last few bytes from one that has lost a visible part."""

import io
import os
import re
from typing import BinaryIO

import numpy as np
from PIL import Image

_END, _RESTARTS = b"\xff\xd9", b"\xff\xdd\0\x04"
_FRAME = rb"\xff[\xc0-\xc2]\0[\x0b\x11\x14]\x08"
# A scan that brings the last bit of the last coefficient, and the channels that it is for.
_FINAL_SCAN = rb"(?s)\xff\xda\0.[\x01-\x04]((?:..){1,4}?).\x3f[\0\x10]"
_BLOCK = 16
# Fifteen bytes can hold this many blocks of a flat colour.
_BLOCKS_SPARED, _SHARE_SPARED = 12, 0.15
_FILLER = bytes(2**16)
_RESERVED_ZEROS = bytes(64)


def load_jpeg(image: Image.Image, file: BinaryIO) -> Image.Image:
    """Return `image` loaded, or mended if next to nothing is missing."""
    # An unfinished download can end in reserved zeros, which would decode as noise.
    file.seek(max(0, file.seek(0, os.SEEK_END) - len(_RESERVED_ZEROS)))
    is_padded = file.read() == _RESERVED_ZEROS
    try:
        whole = _decode(_without_padding(file)) if is_padded else image
        whole.load()
        return whole
    except OSError as error:
        if "truncated" in str(error) and (mended := _mend(_without_padding(file))):
            return mended
        raise


def _without_padding(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read().rstrip(b"\0")


def _decode(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=["JPEG"])


def _mend(data: bytes) -> Image.Image | None:
    data = data.removesuffix(b"\xff")
    ended = _decode(data + _END)
    # A progressive JPEG that is cut between two scans is blurred all over.
    if _channels_in_final_scans(data) < len(ended.getbands()):
        return None
    # What is lost is whatever depends on how the file goes on.
    pixels = np.array(ended).reshape(ended.height, ended.width, -1)
    filled = np.asarray(_decode(data + _FILLER + _END)).reshape(pixels.shape)
    if _RESTARTS in data and np.isin(filled[-1, -1], (127, 128)).all():
        return None  # Filler stops at a restart marker's place, and all after that stays grey.
    lost = (pixels != filled).any(axis=2)
    if lost.sum() > min(_BLOCKS_SPARED * (_BLOCK + 2) ** 2, _SHARE_SPARED * lost.size):
        return None
    if not ended.info.get("progressive"):  # Otherwise only the finest detail is missing there.
        for row in np.flatnonzero(lost[1:].any(axis=1)) + 1:
            pixels[row, lost[row]] = pixels[row - 1, lost[row]]
    mended = Image.frombytes(ended.mode, ended.size, pixels.tobytes())
    mended.info = ended.info
    return mended


def _channels_in_final_scans(data: bytes) -> int:
    scans = re.split(_FRAME, data)[-1]  # An earlier frame is a thumbnail.
    return len({channel for pairs in re.findall(_FINAL_SCAN, scans) for channel in pairs[::2]})
