"""Naming what a file really holds, from its first bytes."""

import re
from dataclasses import dataclass
from typing import BinaryIO, Literal

from lown_cli.errors import RecordError


@dataclass(frozen=True)
class Content:
    name: str
    kind: Literal["image", "video", "other"]


HEIC = Content("a HEIC image", "image")
AVIF = Content("an AVIF image", "image")
JPEG = Content("a JPEG image", "image")
PNG = Content("a PNG image", "image")
WEBP = Content("a WebP image", "image")
GIF = Content("a GIF image", "image")
TIFF = Content("a TIFF image", "image")
JPEG_XL = Content("a JPEG XL image", "image")
SVG = Content("an SVG drawing", "image")
MP4 = Content("an MP4 or QuickTime video", "video")
MATROSKA = Content("a Matroska or WebM video", "video")
AVI = Content("an AVI video", "video")
WINDOWS_MEDIA = Content("a Windows Media video", "video")
OGG = Content("an Ogg file", "video")
TRANSPORT_STREAM = Content("an MPEG-TS video", "video")

_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
# The first match wins.
_SIGNATURES = (
    (rb"\xff\xd8\xff", JPEG),
    (rb"\x89PNG", PNG),
    (rb"GIF8[79]a", GIF),
    (rb"RIFF....WEBP", WEBP),
    (rb"II[*+]\0|MM\0[*+]", TIFF),
    (rb"BM....\0\0\0\0", Content("a BMP image", "image")),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", JPEG_XL),
    (rb"....ftyp(?:avi[fs]|m[is]f1(?:....){1,6}avi[fs])", AVIF),
    (rb"....ftyp(?:he[iv][cxms]|m[is]f1)", HEIC),
    (rb"....ftyp|\0...(?:moov|mdat|wide|free|styp)", MP4),
    (rb"\x1a\x45\xdf\xa3", MATROSKA),
    (rb"RIFF....AVI ", AVI),
    (rb"(?:G.{187}){4}|(?:....G.{187}){4}", TRANSPORT_STREAM),
    (rb"OggS", OGG),
    (rb"FLV\x01", Content("a Flash video", "video")),
    (rb"\x30\x26\xb2\x75", WINDOWS_MEDIA),
    (rb"\0\0\x01[\xb3\xba]", Content("an MPEG video", "video")),
    (rb"ID3|fLaC|RIFF....WAVE", Content("a sound file", "other")),
    (rb"%PDF", Content("a PDF document", "other")),
    (rb"%!PS|\xc5\xd0\xd3\xc6", Content("a PostScript document", "other")),
    (rb"PK\x03\x04|\x1f\x8b", Content("a compressed archive", "other")),
    (rb"version https://git-lfs", Content("a Git LFS pointer", "other")),
    (_TEXT_START + rb"(?:#EXTM3U|ffconcat|(?=<).*<MPD)", Content("a playlist", "other")),
    (
        _TEXT_START + rb"(?=<).*(?i:<!doctype html|<(?:html|head|body)\b)",
        Content("an HTML page", "other"),
    ),
    (_TEXT_START + rb"(?=<).*<svg", SVG),
    (_TEXT_START + rb"<\?xml", Content("an XML document", "other")),
    (_TEXT_START + rb'(?:\[\s*)?\{\s*"', Content("a JSON document", "other")),
)


def identify(file: BinaryIO) -> Content | None:
    file.seek(0)
    head = file.read(1024)
    file.seek(0)
    matches = (content for pattern, content in _SIGNATURES if re.match(pattern, head, re.DOTALL))
    return next(matches, None)


def wrong_content(
    name: object, content: Content | None, wanted: Literal["an image", "a video"]
) -> RecordError:
    found = f"{content.name}, not {wanted}" if content else f"not {wanted} in a supported format"
    return RecordError(f"not {wanted}", f"{name} is {found}.")
