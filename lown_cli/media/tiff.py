"""TIFFs that Pillow would misread or cannot open. FFmpeg reads some of the latter."""

import os
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL import TiffImagePlugin as Tiff

from lown_cli.errors import RecordError
from lown_cli.media.depth import eight_bit
from lown_cli.media.source import Source
from lown_cli.media.strict import check_size

_ORIENTATION = ExifTags.Base.Orientation
_REDUCED = 1
_GREY, _RGB = 1, 2
_UNSIGNED, _FLOAT = 1, 3
_STRAIGHT_ALPHA = (2,)
# By colour model, bits, sample format and extra samples: FFmpeg's layout, and a sample's type.
# FFmpeg opens more than these, but takes any further band for a colour or for alpha.
_LAYOUTS: dict[tuple[object, ...], tuple[str, str]] = {
    (_GREY, (16, 16), _UNSIGNED, _STRAIGHT_ALPHA): ("ya16", "u2"),
    (_RGB, (32, 32, 32), _FLOAT, ()): ("rgbf32", "f4"),
    (_RGB, (32, 32, 32, 32), _FLOAT, _STRAIGHT_ALPHA): ("rgbaf32", "f4"),
}


def prepare_tiff(image: Tiff.TiffImageFile) -> None:
    # Scanners can put a thumbnail before the first page.
    if image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _REDUCED and image.is_animated:
        thumbnail_width = image.width
        image.seek(1)
        image.seek(int(image.width > thumbnail_width))
    # Loading turns the picture, and would go by XMP if there is no such tag.
    image.getexif()[_ORIENTATION] = image.tag_v2.get(_ORIENTATION, 1)


def open_unusual_tiff(file: BinaryIO, source: Source) -> Image.Image:
    tags = _sound_tags(file)
    check_size(source, tags[Tiff.IMAGEWIDTH], tags[Tiff.IMAGELENGTH])
    bits, kind = tags.get(Tiff.BITSPERSAMPLE, (1,)), tags.get(Tiff.SAMPLEFORMAT, (_UNSIGNED,))[0]
    model, extras = tags.get(Tiff.PHOTOMETRIC_INTERPRETATION), tags.get(Tiff.EXTRASAMPLES, ())
    layout = _LAYOUTS.get((model, bits, kind, extras))
    is_plain = tags.get(Tiff.PLANAR_CONFIGURATION, 1) == 1 and Tiff.TILEOFFSETS not in tags
    samples = _decode(file, *layout, len(bits)) if layout and is_plain else None
    if samples is None:
        raise RecordError(
            "unsupported format",
            f"{source} cannot be read: this kind of TIFF, with {len(bits)} x {bits[0]}-bit "
            "samples, is not supported. Convert it to 8-bit or 16-bit RGB.",
        )
    white, colours = (None, 3) if kind == _FLOAT else (65535, 1)
    bands = [eight_bit(samples[..., :colours], tags, white)]
    if extras:
        bands.append(eight_bit(samples[..., colours:], {}, white))
    image, exif = Image.fromarray(np.dstack(bands)), Image.Exif()
    exif[_ORIENTATION] = tags.get(_ORIENTATION, 1)
    image.info = {"icc_profile": tags.get(Tiff.ICCPROFILE), "exif": exif.tobytes()}
    return image


def _sound_tags(file: BinaryIO) -> Tiff.ImageFileDirectory_v2:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(16)
    tags = Tiff.ImageFileDirectory_v2(header if header[2:3] == b"+" else header[:8])
    file.seek(tags.next)
    tags.load(file)
    offsets = tags.get(Tiff.STRIPOFFSETS) or tags.get(Tiff.TILEOFFSETS)
    lengths = tags.get(Tiff.STRIPBYTECOUNTS) or tags.get(Tiff.TILEBYTECOUNTS)
    if not (offsets and lengths and tags.get(Tiff.IMAGEWIDTH) and tags.get(Tiff.IMAGELENGTH)):
        raise ValueError("it starts like a TIFF image, but its header is unreadable")
    if max(map(sum, zip(offsets, lengths, strict=True))) > size:
        raise ValueError("it is truncated")
    return tags


def _decode(file: BinaryIO, layout: str, sample: str, bands: int) -> NDArray[Any] | None:
    import av

    file.seek(0)
    codec = av.CodecContext.create("tiff", "r")
    codec.thread_count = 1
    try:
        (frame,) = codec.decode(av.Packet(file.read()))
    except av.FFmpegError:  # Such as a compression that it lacks.
        return None
    if not frame.format.name.startswith(layout):
        return None
    order = ">" if frame.format.is_big_endian else "<"
    rows = np.frombuffer(memoryview(frame.planes[0]), order + sample).reshape(frame.height, -1)
    return rows[:, : frame.width * bands].reshape(frame.height, frame.width, bands)
