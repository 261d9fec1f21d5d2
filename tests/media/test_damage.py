"""Damage fails a clip only where it reaches a sampled frame."""

import av
import pytest

from lown_cli.errors import RecordError
from tests.media.samples import MORE, distance, drifting, read, write_clip

any_threads = pytest.mark.parametrize("threads", [1, 8])
# Unless told otherwise, x264 writes other bytes on other processors.
GROUPS = "keyint=12:scenecut=0:b-adapt=0:b-pyramid=none:cpu-independent=1"


def spoil(path, place, keep):
    """Overwrite all but the first `keep` of the packet that is decoded in the given place."""
    with av.open(str(path)) as container:
        packet = [bytes(packet) for packet in container.demux(video=0)][place]
    kept = packet[: int(keep * len(packet))]
    spoilt = path.with_stem("spoilt")
    spoilt.write_bytes(path.read_bytes().replace(packet, kept.ljust(len(packet), b"\xff")))
    return spoilt


@any_threads
def test_one_bad_frame(threads):
    clip = read(MORE / "one-bad-frame.avi", frames=4, threads=threads)
    twin = read(MORE / "one-bad-frame.plain.mp4", frames=4)
    assert clip.indices == twin.indices
    assert distance(clip.frames, twin.frames) < 1
    with pytest.raises(RecordError, match="frame 10 does not decode"):
        read(MORE / "one-bad-frame.avi", frames=24, threads=threads)


@any_threads
@pytest.mark.parametrize("keep", [0, 0.3], ids=["rejected", "concealed"])
@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_damage_lasts_until_the_next_key_frame(tmp_path, name, keep, threads):
    path = write_clip(tmp_path / name, drifting(36), options={"x264-params": GROUPS})
    spoilt = spoil(path, 13, keep)  # The first P-frame of the second group.
    outside = {"frames": 2, "start": 1.1, "end": 2.6}
    assert (
        distance(read(spoilt, threads=threads, **outside).frames, read(path, **outside).frames) == 0
    )
    with pytest.raises(RecordError, match="frame 23 does not decode"):
        read(spoilt, frames=1, start=2.3, threads=threads)


@pytest.mark.parametrize("keep", [0.1, 0.2, 0.3, 0.4, 0.5])
@pytest.mark.parametrize("place", [12, 13, 17], ids=["key frame", "first P", "second P"])
def test_concealed_damage_is_found_in_a_clip_that_suits_decord(tmp_path, place, keep):
    path = write_clip(tmp_path / "a.mp4", drifting(36), options={"x264-params": GROUPS})
    with pytest.raises(RecordError, match="frame 23 does not decode"):
        read(spoil(path, place, keep), frames=1, start=2.3)


@any_threads
def test_a_bad_b_frame_harms_no_other(tmp_path, threads):
    path = write_clip(tmp_path / "a.mp4", drifting(12), options={"x264-params": GROUPS})
    clip = read(spoil(path, 2, 0), frames=2, threads=threads)
    assert distance(clip.frames, read(path, frames=2).frames) == 0
