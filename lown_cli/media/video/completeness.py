"""Spotting a cut-off download from the sizes that its container declares.

FFmpeg reads such files up to the cut and reports nothing.
"""

import os
from typing import BinaryIO

from lown_cli.media import content

_ESSENTIAL_BOXES = (b"moov", b"moof", b"mdat")
_SEGMENT, _CLUSTER, _BLOCK, _BLOCK_GROUP = 0x18538067, 0x1F43B675, 0xA3, 0xA0
_TS_PACKET_SIZES = (188, 192)
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_HEADER_BYTES = 2**24
_OGG_PAGE_BYTES = _APPENDED_BYTES = 2**16


def is_cut_short(file: BinaryIO, found: content.Content | None) -> bool:
    size = file.seek(0, os.SEEK_END)
    if found is content.MP4:
        return _box_overruns(file, size)
    if found is content.MATROSKA:
        return _element_overruns(file, size)
    if found is content.AVI:
        return _riff_overruns(file, size)
    if found is content.WINDOWS_MEDIA:
        return size < _declared_asf_size(file)
    if found is content.TRANSPORT_STREAM:
        return all(size % packet for packet in _TS_PACKET_SIZES)
    if found is content.OGG:
        last_page = _tail(file, size, _OGG_PAGE_BYTES).rpartition(b"OggS\0")[2]
        lengths = last_page[22 : 22 + int.from_bytes(last_page[21:22])]
        return len(last_page) < 22 + len(lengths) + sum(lengths)
    if found is content.PNG:
        return b"IEND" not in _tail(file, size, _APPENDED_BYTES)
    if found is content.GIF:
        # Some writers omit the closing semicolon, and some sites append a few bytes to it.
        tail = _tail(file, size, 64)
        return b"\0;" not in tail and not tail.endswith(b"\0")
    return False


def _read(file: BinaryIO, position: int, length: int) -> bytes:
    file.seek(position)
    return file.read(length)


def _tail(file: BinaryIO, size: int, length: int) -> bytes:
    return _read(file, max(0, size - length), length)


def _riff_overruns(file: BinaryIO, size: int) -> bool:
    position = 0  # An AVI file of over a gigabyte is a chain of RIFF chunks.
    while (header := _read(file, position, 8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if position + length > size:
            return length < 0xFFFFFFFF  # All ones marks a file written to a pipe.
        position += 8 + length + length % 2
    return False


def _declared_asf_size(file: BinaryIO) -> int:
    # FFmpeg drops the declared duration of just those files that are too short for it.
    header_size = int.from_bytes(_read(file, 16, 8), "little")
    properties = _read(file, 0, min(header_size, _ASF_HEADER_BYTES)).partition(_ASF_PROPERTIES)[2]
    is_broadcast = int.from_bytes(properties[72:73]) & 1
    # Its size up to the end of the packets: the index after them can be spared.
    packets, packet_size = (int.from_bytes(properties[i : i + 4], "little") for i in (40, 76))
    return 0 if is_broadcast else header_size + packets * packet_size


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
