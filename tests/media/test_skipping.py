"""Seeking, skipping and threads change no pixel."""

import threading

import av
import numpy as np
import pytest

from lown_cli.media.video import pyav_reader
from lown_cli.media.video.decoder import Decoder
from tests.media.samples import drifting, read, write_clip

X264 = "keyint=24:scenecut=0:b-adapt=0:bframes=3"
X265 = f"{X264}:log-level=none:pools=none"
B_FRAMES = {
    "pyramid.mp4": ("libx264", {"x264-params": X264}),
    "flat.mkv": ("libx264", {"x264-params": f"{X264}:b-pyramid=none"}),
    "open-groups.mp4": ("libx264", {"x264-params": f"{X264}:open-gop=1"}),
    "open-groups.ts": ("libx264", {"x264-params": f"{X264}:open-gop=1"}),
    "one-group.mp4": ("libx264", {"x264-params": f"{X264}:keyint=999"}),
    "hevc.mp4": ("libx265", {"x265-params": f"{X265}:open-gop=0"}),
    "hevc-open-groups.mkv": ("libx265", {"x265-params": X265}),
    "hevc.ts": ("libx265", {"x265-params": X265}),
    "hevc-layers.mp4": ("libx265", {"x265-params": f"{X265}:temporal-layers=3"}),
    "mpeg2.mxf": ("mpeg2video", {"bf": "2"}),
    "mpeg2.ts": ("mpeg2video", {"bf": "2"}),
}
OTHERS = {
    "interlaced.mp4": ("libx264", {"x264-params": f"{X264}:interlaced=1"}),
    "vp9.webm": ("libvpx-vp9", {"cpu-used": "8"}),
    "plain.avi": ("mpeg4", {}),
    "h264.avi": ("libx264", {"bf": "0"}),
    "plain.wmv": ("wmv2", {}),
    "plain.ogv": ("libvpx", {}),
    "plain.nut": ("mpeg4", {}),
    "plain.ivf": ("libvpx", {}),
}


@pytest.fixture
def decoded(monkeypatch):
    """Collects the frames that come out of any decoder."""
    frames, decode = [], Decoder._decode

    def counting(self, packet):
        result = decode(self, packet)
        frames.extend(frame.pts for frame in result)
        return result

    monkeypatch.setattr(Decoder, "_decode", counting)
    return frames


@pytest.mark.parametrize("name", [*B_FRAMES, *OTHERS])
def test_pixels_are_those_of_decoding_every_frame(tmp_path, monkeypatch, decoded, name):
    codec, options = (B_FRAMES | OTHERS)[name]
    path = write_clip(tmp_path / name, drifting(72), codec, rate=25, options=options)
    with av.open(str(path)) as container:
        every = [(f.to_ndarray(format="rgb24"), f.key_frame) for f in container.decode(video=0)]
    pixels, is_key = map(np.array, zip(*every, strict=True))
    monkeypatch.setattr(pyav_reader, "_read_in_order", lambda *_: pytest.fail("no seek landed"))
    for frames, threads in [(1, 1), (3, 8), (7, 1), (11, 2), (32, 1), (72, 4)]:
        clip = read(path, "pyav", frames, threads=threads)
        assert np.array_equal(clip.frames, pixels[clip.indices])
    clip = read(path, "pyav", 7, key_frames=True)
    assert is_key[clip.indices].all()
    assert np.array_equal(clip.frames, pixels[clip.indices])

    decoded.clear()
    read(path, "pyav", 2, start=0, end=0.44)
    # Frames 0 to 10 and the look at the first frame make twelve, unless some are skipped.
    assert len(decoded) < 10 if name in B_FRAMES else len(decoded) >= 12


def test_key_frames_decode_nothing_else(tmp_path, decoded):
    path = write_clip(tmp_path / "a.mp4", drifting(72), options={"x264-params": X264})
    assert read(path, "pyav", 6, key_frames=True).indices == [0, 24, 24, 48, 48, 48]
    assert len(decoded) == 1 + 3


def test_runs_are_decoded_side_by_side(tmp_path):
    path = write_clip(tmp_path / "a.mp4", drifting(72), options={"x264-params": X264})
    all_at_once = threading.Barrier(3, timeout=30)
    clip = read(path, "pyav", 3, threads=3, shrink=lambda _: all_at_once.wait())
    assert sorted(clip.frames) == [0, 1, 2]
