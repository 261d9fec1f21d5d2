"""Each kind of picture, generated here, comes out as a viewer shows it."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from lown_cli.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from tests.media.samples import INPUTS, distance, noise

WHITE = [255, 255, 255]
UPRIGHT = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}


@pytest.fixture
def shown(tmp_path):
    def save_and_read(image, suffix="png", **options):
        image.save(tmp_path / f"a.{suffix}", **options)
        result = read_image(tmp_path / f"a.{suffix}")
        assert result.mode == "RGB"
        return np.asarray(result)

    return save_and_read


def png(path, size, depth, colour_type, rows, key=None):
    header = struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, *([b"tRNS" + key] if key else []), b"IDAT" + zlib.compress(rows)]
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in [*chunks, b"IEND"])
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


def profile(space, connection, tag, body):
    d50 = struct.pack(">3i", 63190, 65536, 54061)
    header = struct.pack(
        ">I4xI4s4s4s12x4s28x", 144 + len(body), 2 << 24, b"scnr", space, connection, b"acsp"
    )
    return (header + d50).ljust(128, b"\0") + struct.pack(">I4sII", 1, tag, 144, len(body)) + body


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("orientation", UPRIGHT)
def test_orientation(shown, suffix, orientation):
    image, exif = Image.fromarray(noise()), Image.Exif()
    exif[274] = orientation
    stored = shown(image, suffix)
    assert distance(shown(image, suffix, exif=exif), UPRIGHT[orientation](stored)) == 0


def test_unreadable_exif_is_ignored(shown):
    assert distance(shown(Image.fromarray(noise()), exif=b"Exif\0\0nonsense"), noise()) == 0


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("tag", ["none", "srgb", "broken"])
def test_ordinary_pictures_are_exactly_pillows(shown, tmp_path, suffix, mode, tag):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    icc = {"none": None, "srgb": srgb, "broken": srgb[:200]}[tag]
    pixels = shown(Image.fromarray(noise(99, 77)).convert(mode), suffix, icc_profile=icc)
    assert distance(pixels, Image.open(tmp_path / f"a.{suffix}").convert("RGB")) == 0


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_alpha_goes_on_white(shown, channels, suffix):
    pixels = noise(channels=channels)
    alpha = pixels[..., -1:] / 255
    expected = np.round(pixels[..., :-1] * alpha + 255 * (1 - alpha)) * np.ones(3)
    assert distance(shown(Image.fromarray(pixels), suffix), expected) == 0


@pytest.mark.parametrize(
    ("depth", "colour_type", "row", "key", "opaque"),
    [
        (1, 0, "40", "0000", WHITE),
        (2, 0, "60", "0001", [170] * 3),
        (4, 0, "12", "0001", [34] * 3),
        (8, 0, "0509", "0005", [9] * 3),
        (16, 0, "05050909", "0505", [9] * 3),
        (8, 2, "010203040506", "000100020003", [4, 5, 6]),
        (16, 2, "010702070307040405050606", "010702070307", [4, 5, 6]),
    ],
)
def test_transparent_colour_goes_white(tmp_path, depth, colour_type, row, key, opaque):
    rows = bytes.fromhex("00" + row)
    path = png(tmp_path / "a.png", (2, 1), depth, colour_type, rows, bytes.fromhex(key))
    assert np.asarray(read_image(path)).tolist() == [[WHITE, opaque]]


def test_palette_with_partial_alpha(shown):
    image = Image.frombytes("P", (3, 1), bytes([0, 1, 2]))
    image.putpalette([0] * 9)
    assert shown(image, transparency=bytes([0, 55, 255]))[0, :, 0].tolist() == [255, 200, 0]


@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [
        *[(suffix, "<u2", 65535) for suffix in ("png", "pgm", "tif")],
        *[("tif", ">u2", 65535), ("tif", "f4", 1), ("tif", "f4", 255)],
        *[("tif", "i4", white) for white in (255, 65535, 255_000_000)],
    ],
)
def test_deep_grey_is_scaled(shown, suffix, dtype, white):
    levels = np.arange(256).reshape(16, 16)
    image = Image.fromarray((levels * white / 255).astype(dtype))
    assert distance(shown(image, suffix)[..., 0], levels) == 0


def test_grey_profile(shown):
    linear = profile(b"GRAY", b"XYZ ", b"kTRC", b"curv" + struct.pack(">4xIH2x", 1, 256))
    assert shown(Image.new("L", (1, 1), 128), icc_profile=linear).tolist() == [[[188] * 3]]
    half_clear = Image.new("LA", (1, 1), (128, 128))
    assert shown(half_clear, icc_profile=linear).tolist() == [[[221] * 3]]


def test_cmyk_profile(shown):
    matrix = struct.pack(">9i", *(np.eye(3, dtype=int) * 65536).flat)
    ramp, corners = bytes(range(256)), bytes([128, 128, 128, 0, 128, 128]) * 8
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + matrix + ramp * 4 + corners + ramp * 3
    grey_unless_black_ink = profile(b"CMYK", b"Lab ", b"A2B0", table)
    cyan = Image.new("CMYK", (1, 1), (255, 0, 0, 0))
    assert shown(cyan, "tif").tolist() == [[[0, 255, 255]]]
    assert distance(shown(cyan, "tif", icc_profile=grey_unless_black_ink), [[[119] * 3]]) <= 1


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "tif"])
def test_first_frame_of_an_animation(shown, suffix):
    red, blue = (Image.new("RGB", (1, 1), colour) for colour in ("red", "blue"))
    pixels = shown(red, suffix, save_all=True, append_images=[blue], lossless=True)
    assert pixels.tolist() == [[[255, 0, 0]]]


@pytest.mark.parametrize("name", ["exif6.jpg", "alpha-palette.png", "wide-gamut.png", "rgb16.png"])
def test_a_callers_image_is_read_like_its_file_and_left_alone(name):
    with Image.open(INPUTS / name) as image:
        pixels, info = image.tobytes(), dict(image.info)
        result = read_image(image)
        assert distance(result, read_image(INPUTS / name)) == 0
        assert distance(read_image(result), result) == 0
        result.paste("green", (0, 0, 9, 9))
        assert (image.tobytes(), image.info) == (pixels, info)


@pytest.mark.parametrize(
    ("side", "cause"),
    [(15_000, "truncated image"), (16_000, "too many pixels"), (99_000, "too many pixels")],
)
def test_only_our_pixel_limit_applies(tmp_path, recwarn, side, cause):
    assert 2 * Image.MAX_IMAGE_PIXELS < 15_000**2 < limits.PIXELS < 16_000**2
    path = png(tmp_path / "a.png", (side, side), 1, 0, bytes(999))
    path.write_bytes(path.read_bytes()[:-24])
    with pytest.raises(RecordError) as caught:
        read_image(path)
    assert caught.value.cause == cause
    assert not recwarn


def test_pictures_need_no_video_library():
    code = "import sys, lown_cli.media.images; print({'av', 'decord', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_sample_has_exactly_one_kind():
    assert not IMAGE_SUFFIXES & VIDEO_SUFFIXES
    assert {path.suffix for path in INPUTS.glob("*.*")} - IMAGE_SUFFIXES - VIDEO_SUFFIXES == {
        ".jsonl"
    }
