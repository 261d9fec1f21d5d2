"""HDR and wide-gamut colour comes out as sRGB."""

import struct
import zlib

import av
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from lown_cli.errors import RecordError
from lown_cli.media.cicp import ColourCodes
from lown_cli.media.images import read_image
from tests.media.samples import INPUTS, MORE, distance, read, tagged, write_clip

PQ, HLG = ColourCodes(9, 16), ColourCodes(9, 18)
# sRGB's red in Display P3, as CSS Color 4's conversion gives it.
P3_RED, RED = (234, 51, 35), (255, 0, 0)
# White paper is rolled off to 0.8 of an SDR screen's white.
PAPER = (255 * 0.8 ** (1 / 2.4),) * 3


def converted(codes, colours):
    return np.asarray(codes.to_srgb(Image.fromarray(np.array([colours], np.uint8))), int)[0]


@pytest.mark.parametrize("name", ["hdr-hlg", "hdr-pq"])
def test_hdr_matches_its_twin(name):
    clip, twin = read(MORE / f"{name}.mov"), read(MORE / f"{name}.plain.mp4")
    assert distance(clip.frames, twin.frames) < 10
    red, green, blue = clip.frames[0][66, 26]
    assert red > 190 and green < 60 and blue < 60


# BT.2408's levels for an 18% grey card and for white paper, and the level of 1000 cd/m².
@pytest.mark.parametrize(("codes", "levels"), [(PQ, (97, 148, 192)), (HLG, (97, 191, 255))])
def test_greys_keep_their_place_and_highlights_their_detail(codes, levels):
    ramp = converted(codes, [[level] * 3 for level in range(256)])
    assert np.ptp(ramp, axis=1).max() <= 1
    assert ramp[0].tolist() == [0, 0, 0]
    assert (np.diff(ramp[:, 1]) >= 0).all()
    card, paper, sun = ramp[list(levels), 1]
    assert abs(card - 255 * (26 / 203) ** (1 / 2.4)) <= 2
    assert 225 < paper < sun - 15
    assert sun > 248


@pytest.mark.parametrize("reader", ["auto", "pyav"])
def test_wide_gamut_clip(tmp_path, reader):
    pixels = np.full((48, 96, 3), (200, 100, 80), np.uint8)
    tags = tagged(color_primaries=12, color_trc=13)
    clip = read(write_clip(tmp_path / "a.mp4", [pixels] * 2, prepare=tags), reader)
    assert distance(clip.frames[0][9, 9], (214, 93, 72)) < 3


def test_wide_gamut_png(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([12, 13, 0, 1]))
    Image.new("RGB", (1, 1), P3_RED).save(tmp_path / "a.png", pnginfo=chunks)
    assert distance(read_image(tmp_path / "a.png"), [[RED]]) < 4


def test_codes_that_change_nothing_leave_the_profile_in_force():
    data = (INPUTS / "wide-gamut.png").read_bytes()
    body = b"cICP" + bytes([2, 2, 0, 1])
    tagged_too = data[:33] + (4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4) + data[33:]
    assert distance(read_image(tagged_too), read_image(data)) == 0


def test_hdr_avif(tmp_path):
    Image.new("RGB", (16, 16), (148,) * 3).save(tmp_path / "a.avif", quality=100)
    data = (tmp_path / "a.avif").read_bytes()
    assert distance(read_image(data).getpixel((8, 8)), (148,) * 3) < 1
    hdr = data.replace(b"nclx" + struct.pack(">2H", 1, 13), b"nclx" + struct.pack(">2H", *PQ))
    assert distance(read_image(hdr).getpixel((8, 8)), PAPER) < 2


def test_hdr_heic(tmp_path):
    heif = pytest.importorskip("pillow_heif").from_pillow(Image.new("RGB", (64, 64), (191,) * 3))
    heif.save(tmp_path / "a.heic", color_primaries=9, transfer_characteristics=18)
    assert distance(read_image(tmp_path / "a.heic").getpixel((8, 8)), PAPER) < 2


def test_colours_that_cannot_be_converted_are_refused(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.zeros((96, 64), np.uint8), "yuv420p")
    with pytest.raises(RecordError, match="ICtCp, are not supported"):
        read(write_clip(tmp_path / "a.mp4", [frame], prepare=tagged(colorspace=14)))
    data = write_clip(tmp_path / "b.mp4", 2, "libx265").read_bytes()
    with pytest.raises(RecordError, match="Dolby Vision profile 5"):
        read(data.replace(b"hev1", b"dvhe"))
