"""Turning a decoded video frame into the picture that a player shows."""

import struct
from dataclasses import dataclass
from typing import Any

from av.sidedata.sidedata import Type
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange, Colorspace
from av.video.stream import VideoStream
from numpy.typing import NDArray
from PIL import Image

from lown_cli.errors import RecordError
from lown_cli.media.cicp import ColourCodes
from lown_cli.media.pixels import flatten
from lown_cli.media.source import Source
from lown_cli.media.video.container import check_frame_size

# BT.709, FCC, SMPTE 240M and BT.2020, which frames and the scaler number alike.
_MATRICES = (1, 4, 7, 9)
# The scaler would take these for BT.601.
_OTHER_ENCODINGS = {8: "YCgCo", 11: "YDzDx", 14: "ICtCp", 15: "IPT", 16: "YCgCo", 17: "YCgCo"}
# By the signs of the display matrix's a, b, c and d.
_TURNS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


@dataclass(frozen=True)
class Appearance:
    """What a player does to every frame of a clip."""

    pixel_aspect: float
    turn: Image.Transpose | None
    colours: ColourCodes
    interlaced: bool


def read_appearance(stream: VideoStream, frame: VideoFrame, source: Source) -> Appearance:
    """`frame` is the first that `stream` decoded."""
    codec = stream.codec_context
    colours = ColourCodes(codec.color_primaries, codec.color_trc)
    # Phones' Dolby Vision is HLG or PQ underneath. The kind that is streamed has no such layer.
    dolby_only = codec.codec_tag in ("dvh1", "dvhe") and not colours.need_converting
    if dolby_only or frame.colorspace in _OTHER_ENCODINGS:
        encoding = _OTHER_ENCODINGS.get(frame.colorspace, "Dolby Vision profile 5")
        message = f"{source} cannot be read: its colours, in {encoding}, are not supported."
        raise RecordError("unsupported format", message)
    aspect = float(stream.sample_aspect_ratio or 1)
    return Appearance(aspect, _turn(frame), colours, frame.interlaced_frame)


def _turn(frame: VideoFrame) -> Image.Transpose | None:
    # `frame.rotation` cannot tell a mirror from a half turn, so read the matrix itself.
    matrix = frame.side_data.get(Type.DISPLAYMATRIX)
    if matrix is None:
        return None
    a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))
    kept = (a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0)  # The nearest quarter turn.
    a, b, c, d = ((value > 0) - (value < 0) for value in kept)
    return _TURNS.get((a, b, c, d))


def has_alpha(frame: VideoFrame) -> bool:
    return frame.format.has_palette or any(part.is_alpha for part in frame.format.components)


def _rgb_pixels(frame: VideoFrame) -> NDArray[Any]:
    layout = "rgba" if has_alpha(frame) else "rgb24"
    if frame.format.is_rgb or frame.format.has_palette:
        return frame.to_ndarray(format=layout)
    # PyAV 15 heeds the matrix and range only if they are passed in and the target's matrix,
    # which has no effect on RGB, is a different one.
    source = frame.colorspace if frame.colorspace in _MATRICES else Colorspace.ITU601
    return frame.to_ndarray(
        format=layout,
        src_colorspace=source,
        dst_colorspace=Colorspace.ITU709 if source == Colorspace.ITU601 else Colorspace.ITU601,
        src_color_range=frame.color_range,
        dst_color_range=ColorRange.JPEG,
    )


def as_shown(frame: VideoFrame, appearance: Appearance, source: Source) -> Image.Image:
    width = max(1, round(frame.width * appearance.pixel_aspect))
    check_frame_size(source, max(width, frame.width), frame.height)
    image = flatten(Image.fromarray(_rgb_pixels(frame)), appearance.colours)
    if width != image.width:
        image = image.resize((width, image.height), Image.Resampling.BICUBIC)
    return image if appearance.turn is None else image.transpose(appearance.turn)
