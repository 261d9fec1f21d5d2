"""Pictures that Pillow alone refuses or misreads."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from tests.media.samples import MORE, distance, drifting, noise

XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
JPEG_KINDS = pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimize": True},
        {"progressive": True},
        {"restart_marker_blocks": 4},
        {"subsampling": 0},
    ],
    ids=str,
)


def saved(picture, kind, **options):
    buffer = io.BytesIO()
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def cause(data):
    with pytest.raises(RecordError) as caught:
        read_image(data)
    return caught.value.cause


def chunk(body):
    return (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)


@pytest.mark.parametrize("twin", sorted(MORE.glob("*.plain.png")), ids=lambda path: path.name)
def test_picture_matches_its_twin(twin):
    (path,) = MORE.glob(twin.name.replace("plain.png", "???"))
    tolerance = 0.5 if path.stem == "jpeg-last-bytes-lost" else 0
    assert distance(read_image(path), read_image(twin)) <= tolerance


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_in_xmp_alone_is_ignored(kind):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    data = saved(noise(), kind, xmp=XMP, pnginfo=text, tiffinfo={700: XMP})
    assert XMP in data
    assert distance(read_image(data), read_image(saved(noise(), kind))) == 0


@JPEG_KINDS
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_may_lack_its_last_bytes(options, mode):
    exif = Image.Exif()
    exif[274] = 6
    pixels = drifting(1, 192, 128)[0]
    inks = Image.frombytes("CMYK", (192, 128), pixels[..., [0, 1, 2, 0]].tobytes())
    data = saved(
        inks if mode == "CMYK" else Image.fromarray(pixels).convert(mode),
        "JPEG",
        exif=exif,
        **options,
    )
    whole = read_image(data)
    for lost in (1, 2, 3, 8, 15):
        assert distance(read_image(data[:-lost]), whole) < 1
    assert distance(read_image(data + bytes(99)), whole) == 0


@JPEG_KINDS
def test_a_jpeg_that_lost_a_visible_part_fails(options):
    data = saved(drifting(1, 192, 128)[0], "JPEG", **options)
    scans = [place for place in range(len(data)) if data.startswith(b"\xff\xda", place)]
    for kept in [*np.linspace(0.1, 0.85, 40) * len(data), *scans[1:]]:
        assert cause(data[: int(kept)]) in ("truncated image", "damaged image")
    assert cause(data[: len(data) // 2].ljust(9 * len(data), b"\0")) == "truncated image"


@pytest.mark.parametrize("place", [33, -12], ids=["before the pixels", "after them"])
def test_png_metadata_is_bounded_and_may_be_damaged(monkeypatch, place):
    data = saved(noise(), "PNG")
    text = chunk(b"zTXtprompt\0\0" + zlib.compress(bytes(3 * 2**20)))
    for extra in (text, text[:-4] + bytes(4)):
        assert distance(read_image(data[:place] + extra + data[place:]), noise()) == 0
    monkeypatch.setattr("lown_cli.media.strict._METADATA_BYTES", 2**22)
    assert cause(data[:place] + 2 * text + data[place:]) == "too much metadata"
    assert PngImagePlugin.MAX_TEXT_CHUNK == 2**20


def test_a_bad_checksum_on_a_pngs_header_still_fails():
    data = saved(noise(), "PNG")
    assert cause(data[:29] + bytes(4) + data[33:]) == "damaged image"


@pytest.mark.parametrize("white", [1, 255, 65535])
@pytest.mark.parametrize("stray", [1e30, -9999, np.nan, np.inf])
def test_a_stray_sample_does_not_change_the_range(white, stray):
    levels = noise(64, 64)[..., 0]
    samples = (levels / 255 * white).astype("f4")
    samples[0, 0] = stray
    assert distance(np.asarray(read_image(saved(samples, "TIFF")))[1:, :, 0], levels[1:]) == 0


@pytest.mark.parametrize(("low", "high"), [(0, 8), (0, 3000), (-1, 1), (-400, 0)])
def test_measurements_are_shown_over_their_own_range(low, high):
    levels = np.tile(np.arange(256), (2, 1))
    samples = (low + levels / 255 * (high - low)).astype("f4")
    assert distance(np.asarray(read_image(saved(samples, "TIFF")))[..., 0], levels) == 0


def test_unsigned_32_bit_samples():
    levels = np.tile(np.arange(256, dtype="u4"), (2, 1))
    signed = saved((levels * 0x01010101).view("i4"), "TIFF")
    unsigned = signed.replace(
        struct.pack("<HHIH", 339, 3, 1, 2), struct.pack("<HHIH", 339, 3, 1, 1)
    )
    assert distance(np.asarray(read_image(unsigned))[..., 0], levels) == 0


def test_a_tiffs_leading_thumbnail_is_passed_over():
    pages = {"save_all": True, "append_images": [Image.fromarray(noise())]}
    data = saved(noise(6, 4), "TIFF", tiffinfo={254: 1}, **pages)
    assert distance(read_image(data), noise()) == 0


def test_a_sound_tiff_is_unsupported_and_a_cut_one_is_not():
    data = saved(noise(), "TIFF", tiffinfo={339: (3, 3, 3)})  # Floats of eight bits.
    assert cause(data) == "unsupported format"
    assert cause(data[:-99]) == "truncated image"
    assert cause((MORE / "tiff-float-colour.tif").read_bytes()[:-99]) != "unsupported format"
