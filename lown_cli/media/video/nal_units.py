"""What the headers inside an H.264 or HEVC packet say, and FFmpeg does not pass on."""

import re
from collections.abc import Iterator

from av.packet import Packet

_LENGTH_BYTES = 4
_H264_IDR = 5
_HEVC_IDR = (19, 20)
_HEVC_SLICES = range(32)


def restarts_decoding(packet: Packet, codec: str) -> bool:
    """Open-GOP and intra-refresh streams also flag frames other than IDR ones as key frames."""
    if codec == "h264":
        return any(header[0] & 0x1F == _H264_IDR for header in _headers(packet))
    return codec != "hevc" or any(header[0] >> 1 in _HEVC_IDR for header in _headers(packet))


def temporal_layer(packet: Packet) -> int | None:
    """Of an HEVC picture. Higher layers may lean on one that is marked as non-reference."""
    slices = (header for header in _headers(packet) if header[0] >> 1 in _HEVC_SLICES)
    return next((header[1] & 7 for header in slices), None)


def _headers(packet: Packet) -> Iterator[bytes]:
    """Each unit's first two bytes. Units follow either their lengths or start codes."""
    data, starts, position = memoryview(packet), [], 0
    while position + _LENGTH_BYTES + 2 <= len(data):
        starts.append(position + _LENGTH_BYTES)
        position = starts[-1] + max(1, int.from_bytes(data[position : starts[-1]]))
    if position == len(data):
        return (bytes(data[start : start + 2]) for start in starts)
    return (match[1] for match in re.finditer(rb"\0\0\x01(..)", data, re.DOTALL))
