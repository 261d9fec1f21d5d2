"""Telling a true restart point from a key frame that leans on earlier frames."""

from av.packet import Packet

_LENGTH_BYTES = 4
_H264_IDR = 5
_HEVC_IDR = (19, 20)


def restarts_decoding(packet: Packet, codec: str) -> bool:
    """Open-GOP and intra-refresh streams also flag frames other than IDR ones as key frames."""
    if codec not in ("h264", "hevc"):
        return True
    data, position = bytes(packet), 0
    while position + _LENGTH_BYTES < len(data):
        header = data[position + _LENGTH_BYTES]
        if header & 0x1F == _H264_IDR if codec == "h264" else header >> 1 in _HEVC_IDR:
            return True
        position += _LENGTH_BYTES + int.from_bytes(data[position : position + _LENGTH_BYTES])
    return False
