"""Frame choice: the authors' indices on steady clips, and by time on the others."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lown_cli.media.video.decord_reader import decord_is_installed
from lown_cli.media.video.sampling import Sampling, sample_indices
from lown_cli.media.video.timeline import measure_timeline, steady_timeline
from tests.media.samples import DATA, read

PARITY = DATA / "parity" / "vidlada"
quick = settings(max_examples=100, derandomize=True, database=None, deadline=None)
frame_counts = st.integers(1, 64)
rates_asked = st.none() | st.floats(0.01, 100)


def sample(timeline, frames, fps=None, **settings):
    return sample_indices(timeline, Sampling(frames, fps, **settings), "a.mp4")


@pytest.mark.parametrize("case", json.loads((PARITY / "sampling.json").read_text()))
def test_both_readers_take_the_authors_frames(case):
    fps = None if case["force_sample"] else case["video_fps"]
    auto, pyav = (read(PARITY / case["video"], r, case["frames"], fps) for r in ("auto", "pyav"))
    assert auto.indices == pyav.indices == case["frame_indices"]
    assert (auto.reader, pyav.reader) == ("decord" if decord_is_installed() else "pyav", "pyav")
    assert np.array_equal(auto.frames, pyav.frames)


@pytest.mark.parametrize(
    ("count", "rate", "frames", "fps", "expected"),
    [
        (9, 10, 1, None, [0]),
        (30, 25, 8, 2, [0, 12, 24]),
        (30, 27, 8, 2, [0, 14, 28]),
        (3, 0.5, 8, 1, [0, 1, 2]),
        (30, 25, 8, 1e-320, [0]),
    ],
)
def test_edges_of_the_rule(count, rate, frames, fps, expected):
    assert sample(steady_timeline(count, rate), frames, fps) == expected


def test_a_held_last_frame_gets_its_share():
    timeline = measure_timeline(np.arange(10) / 10, 3.1, 2.5)
    assert sample(timeline, 8, 1) == [0, 9, 9, 9]
    assert sample(timeline, 5, None) == [0, 9, 9, 9, 9]


@quick
@given(st.lists(st.floats(-0.2, 0.2), min_size=2, max_size=300), frame_counts)
def test_jitter_changes_nothing(jitter, frames):
    timeline = measure_timeline((np.arange(len(jitter)) + jitter) / 30, 1 / 30, 30)
    expected = np.linspace(0, len(jitter) - 1, frames).astype(int)
    assert sample(timeline, frames, None) == expected.tolist()


@quick
@given(
    st.lists(st.integers(1, 300), min_size=1, max_size=60),
    st.tuples(st.floats(0, 0.99), st.floats(0.01, 99)),
    frame_counts,
    rates_asked,
    st.booleans(),
)
def test_a_part_holds_only_frames_that_are_on_screen_in_it(lengths, part, frames, fps, key_frames):
    ends = np.cumsum(lengths) / 100
    starts = np.append(0, ends[:-1])
    timeline = measure_timeline(starts, lengths[-1] / 100, 25).with_keys(range(0, 60, 7))
    start, end = part[0] * ends[-1], part[0] * ends[-1] + part[1]
    indices = sample(timeline, frames, fps, start=start, end=end, key_frames=key_frames)
    assert indices == sorted(indices)
    assert all(starts[index] < end and ends[index] > start for index in indices)
    assert len(indices) == frames if fps is None else 0 < len(indices) <= frames
    assert sample(timeline, frames, fps, start=0) == sample(timeline, frames, fps)


@quick
@given(st.sets(st.integers(0, 199), min_size=1), frame_counts)
def test_no_key_frame_is_nearer_than_the_one_taken(keys, frames):
    timeline = steady_timeline(200, 30).with_keys(list(keys))
    taken = sample(timeline, frames, key_frames=True)
    for key, index in zip(taken, sample(timeline, frames), strict=True):
        assert key == min(keys, key=lambda other: (abs(other - index), other))


@quick
@given(st.lists(st.floats(0.001, 20), min_size=1, max_size=99), frame_counts, rates_asked)
def test_samples_run_forward_within_the_clip(lengths, frames, fps):
    timeline = measure_timeline(np.cumsum([0, *lengths[:-1]], dtype=float), lengths[-1], 25)
    indices = sample(timeline, frames, fps)
    assert indices == sorted(indices)
    assert indices[0] == 0
    assert indices[-1] < len(lengths)
    assert len(indices) <= frames
    if fps is None:
        assert len(indices) == frames
        assert frames == 1 or indices[-1] == len(lengths) - 1
