"""A part of a clip, and clips that are given as pictures."""

import numpy as np
import pytest
from PIL import Image, features

from lown_cli.errors import RecordError
from lown_cli.media.video.frame_folder import frames_in
from tests.media.samples import INPUTS, MORE, distance, numbered_frame, numbers, read, write_clip

STEADY = {"x264-params": "scenecut=0"}


def pictures(count, *size):
    return [Image.fromarray(numbered_frame(number, *size)) for number in range(count)]


@pytest.mark.parametrize("reader", ["auto", "pyav"])
@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        ({"start": 1, "end": 2}, [10, 14, 19]),
        ({"start": 5}, [50, 54, 59]),
        ({"end": 0.5}, [0, 2, 4]),
        ({"start": 5, "end": 99}, [50, 54, 59]),
        ({"start": 1.01, "end": 1.02}, [10, 10, 10]),
        ({"start": 1, "end": 2, "fps": 2}, [10, 15]),
        ({"start": 1.5, "end": 4.7, "key_frames": True}, [24, 24, 36]),
        ({"start": 1.5, "end": 2, "key_frames": True}, [15, 17, 19]),
    ],
)
def test_a_part(tmp_path, reader, sampling, expected):
    clip = read(write_clip(tmp_path / "a.mp4", 60, options=STEADY), reader, 3, **sampling)
    assert numbers(clip) == clip.indices == expected


def test_times_that_the_container_rounds(tmp_path):
    path = write_clip(tmp_path / "a.mkv", 30, rate=30)
    assert numbers(read(path, frames=2, start=2 / 30, end=10 / 30)) == [2, 9]


def test_a_part_of_a_varying_rate(tmp_path):
    path = write_clip(tmp_path / "a.mp4", 24, stamps=[*range(20), 40, 60, 61, 62])
    assert numbers(read(path, fps=1, start=3, end=6.05)) == [19, 20, 20, 21]


def test_times_are_a_players_when_the_sound_starts_first(tmp_path):
    path = write_clip(tmp_path / "a.mov", 30, stamps=range(20, 50), sound_seconds=5)
    assert numbers(read(path, frames=2, start=3, end=4)) == [10, 19]


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ({"start": 2, "end": 2}, "no part from 2 s to 2 s"),
        ({"start": 2, "end": 1}, "no part from 2 s to 1 s"),
        ({"end": 0}, "no part from 0 s to 0 s"),
        ({"start": -1, "end": 1}, "no part from -1 s"),
        ({"start": float("nan")}, "no part from nan"),
        ({"start": 3}, "is 3 s long"),
    ],
)
def test_a_part_that_does_not_exist(tmp_path, part, words):
    with pytest.raises(RecordError, match=f"a.mp4 .*{words}"):
        read(write_clip(tmp_path / "a.mp4", 30), **part)


def test_a_folder_is_listed_in_natural_order(tmp_path):
    names = ["frame1.png", "Frame2.JPG", "frame10.png", "frame010b.png"]
    for name in [*names, ".frame0.png", "._frame1.png", "notes.txt", "clip.mp4"]:
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in frames_in(tmp_path)] == names
    with pytest.raises(RecordError, match="no pictures"):
        frames_in(tmp_path / "folder.png")
    with pytest.raises(RecordError, match="cannot be read"):
        frames_in(tmp_path / "absent")


def test_a_folder_matches_its_twin():
    clip, twin = read(frames_in(MORE / "frame-folder")), read(MORE / "frame-folder.plain.mp4")
    assert clip.indices == twin.indices
    assert distance(clip.frames, twin.frames) < 6


def test_pictures_of_mixed_sizes_keep_the_order_given():
    frames = [*pictures(3)[::-1], pictures(8, 128, 32)[7]]
    assert numbers(read(frames, frames=7)) == [2, 2, 1, 1, 0, 0, 7]
    assert numbers(read(frames, fps=5, key_frames=True)) == [2, 1, 0, 7]
    assert numbers(read(frames, frames=2, fps=5)) == [2, 7]


def test_what_cannot_be_a_clip_of_pictures():
    with pytest.raises(RecordError, match="no times"):
        read(pictures(2), start=0)
    with pytest.raises(RecordError, match="is empty"):
        read([])
    with pytest.raises(RecordError, match=r"truncated\.jpg is a truncated image"):
        read([INPUTS / "exif6.jpg", INPUTS / "truncated.jpg"])
    with pytest.raises(RecordError, match="a picture, not a video"):
        read(pictures(1)[0])


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif"])
def test_an_animation_is_sampled_by_its_times(tmp_path, suffix):
    if suffix == "avif" and not features.check("avif"):
        pytest.skip("this Pillow has no AVIF")
    first, *rest = pictures(5)
    path = tmp_path / f"a.{suffix}"
    first.save(path, save_all=True, append_images=rest, duration=[100, 100, 2000, 900, 100])
    assert numbers(read(path, fps=1)) == [0, 2, 2, 3]
    assert numbers(read(path, frames=2, start=0.1, end=0.3)) == [1, 2]


def test_an_animation_goes_on_white_and_must_be_whole(tmp_path):
    first, second = (Image.new("RGBA", (9, 9), (0, 0, 0, alpha)) for alpha in (0, 255))
    first.save(tmp_path / "a.webp", save_all=True, append_images=[second])
    assert np.mean(read(tmp_path / "a.webp", frames=2).frames, (1, 2, 3)).tolist() == [255, 0]
    with pytest.raises(RecordError, match="truncated"):
        read((MORE / "animated.webp").read_bytes()[:-500])
