"""Spotting a cut-off download from the sizes that its container declares.

FFmpeg reads such files up to the cut and reports nothing.
"""

import os
from typing import BinaryIO

from lown_cli.media import content

_ESSENTIAL_BOXES = (b"moov", b"moof", b"mdat")
_SEGMENT, _CLUSTER, _BLOCK, _BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA3, 0xA0
_TS_PACKET_SIZES = (188, 192)


def is_cut_short(file: BinaryIO, found: content.Content | None) -> bool:
    size = file.seek(0, os.SEEK_END)
    if found is content.MP4:
        return _box_overruns(file, size)
    if found is content.MATROSKA:
        return _element_overruns(file, size)
    if found is content.AVI:
        declared = int.from_bytes(_read(file, 4, 4), "little")
        return size < declared < 0xFFFFFFFF  # All ones marks a file written to a pipe.
    if found is content.TRANSPORT_STREAM:
        return all(size % packet for packet in _TS_PACKET_SIZES)
    if found is content.GIF:
        # Some writers omit the closing semicolon, and some sites append a few bytes to it.
        tail = _read(file, max(0, size - 64), 64)
        return b"\0;" not in tail and not tail.endswith(b"\0")
    return False


def _read(file: BinaryIO, position: int, length: int) -> bytes:
    file.seek(position)
    return file.read(length)


def _box_overruns(file: BinaryIO, size: int) -> bool:
    position = 0
    while position + 8 <= size:
        header = _read(file, position, 16)
        length = int.from_bytes(header[:4])
        if length == 1:
            length = int.from_bytes(header[8:])
        if length < 8:  # Zero means "to the end of the file".
            return False
        position += length
        if position > size:
            return header[4:8] in _ESSENTIAL_BOXES
    return False


def _element_overruns(file: BinaryIO, size: int) -> bool:
    position = 0
    while position < size:
        header = _read(file, position, 12)
        id_width = 9 - header[0].bit_length()
        if id_width > 4 or len(header) <= id_width:
            return False
        length_width = 9 - header[id_width].bit_length()
        if length_width > 8:
            return False
        element = int.from_bytes(header[:id_width])
        unknown = (1 << 7 * length_width) - 1
        length = int.from_bytes(header[id_width : id_width + length_width]) & unknown
        # A live recording leaves sizes unknown; then step inside and check the parts.
        position += id_width + length_width + (0 if length == unknown else length)
        if position > size:
            return element in (_SEGMENT, _CLUSTER, _BLOCK, _BLOCK_GROUP)
        if element == _SEGMENT and length != unknown:
            return False
    return False
