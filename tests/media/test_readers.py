"""Which reader gets a clip, and what the caller's hooks see."""

import sys

import pytest

from lown_cli.errors import RecordError
from lown_cli.media.video.decord_reader import decord_is_installed
from tests.media.samples import INPUTS, distance, drifting, read, write_clip

PLAIN = INPUTS / "h264-bframes.mp4"
needs_decord = pytest.mark.skipif(not decord_is_installed(), reason="decord is not installed")


@needs_decord
@pytest.mark.parametrize("name", [PLAIN.name, "vp9.webm", "rotate90.mp4", "vfr-jitter.mp4"])
def test_plain_clips_go_to_decord(name):
    clip = read(INPUTS / name)
    assert clip.reader == "decord"
    assert distance(clip.frames, read(INPUTS / name, "pyav").frames) == 0


@needs_decord
@pytest.mark.parametrize(
    "name", ["h264.ts", "trimmed.mp4", "av1.mp4", "no-count.mkv", "wide-pixels.mp4", "alpha.mov"]
)
def test_decord_never_touches_a_clip_that_it_misreads(name):
    def untouched():
        pytest.fail("decord was about to open the clip")

    assert read(INPUTS / name, "auto", 4, before_decord=untouched).reader == "pyav"
    with pytest.raises(RecordError, match="decord is not reliable"):
        read(INPUTS / name, "decord", 4, before_decord=untouched)


@needs_decord
@pytest.mark.parametrize("setting", ["open-gop=1", "intra-refresh=1"])
def test_decord_is_refused_key_frames_that_are_not_restart_points(tmp_path, setting):
    path = write_clip(tmp_path / "a.mkv", 40, options={"x264-params": setting})
    with pytest.raises(RecordError, match="key frames depend on earlier frames"):
        read(path, "decord")


@needs_decord
def test_pyav_takes_over_when_decord_fails(monkeypatch):
    events = []

    def broken(*arguments, **options):
        events.append("opened")
        raise RuntimeError("no luck")

    monkeypatch.setattr("decord.VideoReader", broken)
    clip = read(PLAIN, "auto", 2, before_decord=lambda: events.append("warned"))
    assert (events, clip.reader, clip.indices) == (["warned", "opened"], "pyav", [0, 47])
    with pytest.raises(RecordError, match="decord could not read"):
        read(PLAIN, "decord")


@needs_decord
@pytest.mark.parametrize("codec", ["libx264", "libx265", "libvpx-vp9"])
def test_a_large_clip_goes_to_pyav_and_keeps_decords_pixels(tmp_path, monkeypatch, codec):
    closed = {"x265-params": "log-level=none:pools=none:open-gop=0"} if codec == "libx265" else {}
    path = write_clip(tmp_path / "a.mp4", drifting(40, 172, 100), codec, options=closed)
    monkeypatch.setattr("lown_cli.media.video.clips._DECORD_PIXELS", 39 * 172 * 100)
    clip = read(path, frames=6)
    assert clip.reader == "pyav"
    assert distance(clip.frames, read(path, "decord", 6).frames) == 0


def test_without_decord(monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    assert read(PLAIN).reader == "pyav"
    with pytest.raises(RecordError, match="not installed"):
        read(PLAIN, "decord")


@pytest.mark.parametrize("reader", ["auto", "pyav"])
def test_a_repeated_frame_is_shrunk_once(tmp_path, reader):
    seen = []

    def shrink(image):
        seen.append((image.mode, image.size))
        return len(seen)

    clip = read(write_clip(tmp_path / "a.mp4", 3), reader, 5, shrink=shrink)
    assert seen == [("RGB", (64, 48))] * 3
    assert clip.frames == [1, 1, 2, 2, 3]
