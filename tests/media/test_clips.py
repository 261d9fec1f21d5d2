"""Each kind of clip, generated here, gives the frames that a player shows."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from tests.media.samples import (
    MORE,
    distance,
    noise,
    numbered_frame,
    numbers,
    read,
    tagged,
    write_clip,
)

either_reader = pytest.mark.parametrize("reader", ["auto", "pyav"])
OPEN_GROUPS = {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}
KINDS = {
    "plain.mp4": {},
    "plain.mkv": {},
    "plain.flv": {},
    "plain.ts": {},
    "plain.avi": {},
    "raw.h264": {},
    "raw.hevc": {"codec": "libx265"},
    "hevc.mkv": {"codec": "libx265"},
    "ten-bit.mp4": {"pix_fmt": "yuv420p10le"},
    "open-groups.mkv": {"options": OPEN_GROUPS},
    "open-groups.ts": {"options": OPEN_GROUPS},
    "intra-refresh.mp4": {"options": {"x264-params": "intra-refresh=1"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "late-start.mkv": {"stamps": range(50, 110)},
    "longer-sound.mp4": {"sound_seconds": 12},
    "longer-sound.mkv": {"sound_seconds": 12},
    "no-b-frames.avi": {"options": {"bf": "0"}},
    "b-frames.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "program.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "windows.wmv": {"codec": "wmv2"},
}


@pytest.mark.parametrize("name", KINDS)
def test_the_right_frames(tmp_path, capfd, name):
    path = write_clip(tmp_path / name, 60, **KINDS[name])
    capfd.readouterr()
    for reader in ("auto", "pyav"):
        for frames in (5, 32):
            clip = read(path, reader, frames)
            assert numbers(clip) == clip.indices == [int(i) for i in np.linspace(0, 59, frames)]
        assert numbers(read(path, reader, fps=1)) == [0, 10, 20, 30, 40, 50]
        assert numbers(read(path, reader, 4, start=2.05, end=4.15, threads=3)) == [20, 27, 34, 41]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_varying_rate_is_sampled_by_time(tmp_path, suffix):
    path = write_clip(tmp_path / f"a.{suffix}", 24, stamps=[*range(20), 40, 60, 61, 62])
    assert numbers(read(path, fps=1)) == [0, 10, 19, 19, 20, 20, 21]


def test_a_trimmed_clip_starts_where_a_player_does(tmp_path):
    path = write_clip(tmp_path / "a.mp4", 40, stamps=range(-17, 23))
    assert numbers(read(path, frames=23)) == list(range(17, 40))


def test_joined_recordings_play_in_file_order(tmp_path):
    parts = [[numbered_frame(n) for n in range(start, start + 20)] for start in (0, 20)]
    data = [write_clip(tmp_path / "a.ts", part).read_bytes() for part in parts]
    (tmp_path / "a.ts").write_bytes(b"".join(data))
    assert numbers(read(tmp_path / "a.ts", frames=40)) == list(range(40))


def test_a_recording_that_begins_between_key_frames(tmp_path):
    path = write_clip(tmp_path / "a.ts", 60, options=OPEN_GROUPS)
    path.write_bytes(path.read_bytes()[188 * 12 :])
    assert numbers(read(path, frames=48)) == list(range(12, 60))


@either_reader
@pytest.mark.parametrize(
    ("matrix", "upright"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda a: np.rot90(a, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, -1, 0), lambda a: np.rot90(a, -1)),
        ((0, 1, 1, 0), lambda a: a.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda a: np.rot90(a, 2).swapaxes(0, 1)),
    ],
)
def test_rotation_and_mirroring(tmp_path, reader, matrix, upright):
    path = write_clip(tmp_path / "a.mp4", [noise(96, 64)] * 2)
    stored = read(path, reader).frames[-1]
    data = bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    assert distance(read(path, reader).frames[-1], upright(stored)) == 0


@pytest.mark.parametrize(("aspect", "width"), [(Fraction(2), 128), (Fraction(3, 4), 48)])
def test_pixels_that_are_not_square(tmp_path, aspect, width):
    clip = read(write_clip(tmp_path / "a.mp4", 32, prepare=tagged(sample_aspect_ratio=aspect)))
    assert clip.frames[0].shape == (48, width, 3)
    assert numbers(clip) == list(range(32))


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [("a.mov", "png", "rgba"), ("a.mkv", "ffv1", "yuva420p"), ("a.webm", "libvpx-vp9", "yuva420p")],
)
def test_alpha_goes_on_white(tmp_path, name, codec, pix_fmt):
    pixels = np.zeros((48, 64, 4), np.uint8)
    pixels[:, 32:, 3] = 255
    clip = read(write_clip(tmp_path / name, [pixels] * 30, codec, pix_fmt), frames=3)
    assert distance(clip.frames, [255 - pixels[..., [3, 3, 3]]] * 3) < 1


@either_reader
@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("codec", "name"), [("libx264", "a.mp4"), ("libvpx-vp9", "a.webm")], ids=["h264", "vp9"]
)
@pytest.mark.parametrize(
    ("matrix", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114), (9, 0.2627, 0.0593)]
)
def test_colour_matrix_and_range(tmp_path, reader, full_range, codec, name, matrix, red, blue):
    r, g, b = colour = (30, 220, 60)
    y = red * r + (1 - red - blue) * g + blue * b
    yuv = np.array([y, (b - y) / (2 - 2 * blue), (r - y) / (2 - 2 * red)])
    if not full_range:
        yuv = yuv * (219, 224, 224) / 255 + (16, 0, 0)
    planes = np.repeat(np.round(np.add(yuv, (0, 128, 128))).astype(np.uint8), (4096, 1024, 1024))
    frame = av.VideoFrame.from_ndarray(planes.reshape(96, 64), "yuv420p")
    frame.colorspace, frame.color_range = matrix, 1 + full_range
    tags = tagged(colorspace=matrix, color_range=frame.color_range)
    path = write_clip(tmp_path / name, [frame], codec, prepare=tags, options={"crf": "1"})
    assert distance(read(path, reader).frames[0][32, 32], colour) < 2


def test_a_title_that_is_not_utf8(tmp_path):
    path = write_clip(tmp_path / "a.mkv", 3, prepare=lambda s: s.metadata.update(title="cafe!"))
    path.write_bytes(path.read_bytes().replace(b"cafe!", b"caf\xe9!"))
    assert numbers(read(path, frames=3)) == [0, 1, 2]


@pytest.mark.parametrize("name", ["cover-track.mkv", "animated.webp"])
def test_clip_matches_its_twin(name):
    clip, twin = read(MORE / name), read((MORE / name).with_suffix(".plain.mp4"))
    assert clip.indices == twin.indices
    assert distance(clip.frames, twin.frames) < 2


def test_a_default_track_of_thumbnails_is_not_the_film(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        tracks = [container.add_stream("mjpeg", 10) for _ in range(2)]
        tracks[0].disposition = av.stream.Disposition.default.value
        for track in tracks:
            context = track.codec_context
            context.width, context.height, context.pix_fmt = 64, 48, "yuvj420p"
        for track, shown in zip(tracks, ([7, 7], range(250)), strict=True):
            for number in shown:
                container.mux(track.encode(av.VideoFrame.from_ndarray(numbered_frame(number))))
    assert numbers(read(tmp_path / "a.mkv", frames=2)) == [0, 249]
