"""Choosing which frames of a clip the model sees."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# A clip is steady while every frame is within one frame, or this share of the clip's length,
# of where an even rate would put it.
_DRIFT_SHARE = 0.02
_MICROSECOND = 1e-6


@dataclass(frozen=True)
class Sampling:
    """Exactly `frames` frames, or with `fps` at most that many, from `start` to `end` seconds."""

    frames: int = 32
    fps: float | None = None
    # "auto", "decord" or "pyav".
    reader: str = "auto"
    # Take the key frame nearest to each sampled frame in its place.
    key_frames: bool = False
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True)
class Timeline:
    """`starts` is each frame's time in seconds from the first, kept only if the rate varies."""

    count: int
    rate: float
    starts: NDArray[np.float64] | None = None


def measure_timeline(starts: NDArray[np.float64], last_length: float, rate: float) -> Timeline:
    """Build a timeline from ascending start times and the average rate that the header states."""
    count = len(starts)
    if count == 1:
        return Timeline(count, rate)
    starts = starts - starts[0]
    duration = float(starts[-1] + (last_length or np.median(np.diff(starts))))
    interval = duration / count
    drift = np.abs(starts - np.arange(count) * interval).max()
    if drift > max(interval, _DRIFT_SHARE * duration):
        return Timeline(count, 1 / interval, starts)
    # The header's rate is exact where timestamps are rounded, but some headers are wrong.
    header_fits = abs(count / rate - duration) <= max(interval, _DRIFT_SHARE * duration)
    return Timeline(count, rate if header_fits else 1 / interval)


def sample_indices(timeline: Timeline, frames: int, fps: float | None) -> list[int]:
    """Exactly `frames` frame numbers, or with `fps` about that many a second up to `frames`."""
    if timeline.starts is not None:
        return _by_time(timeline.starts, timeline.count / timeline.rate, frames, fps)
    if fps is not None:
        stride = max(1, round(min(timeline.rate / fps, timeline.count)))
        strided = range(0, timeline.count, stride)
        if len(strided) <= frames:
            return list(strided)
    # Truncated float64, as the models' authors have it; integer arithmetic can be one higher.
    return [int(index) for index in np.linspace(0, timeline.count - 1, frames)]


def _by_time(
    starts: NDArray[np.float64], duration: float, frames: int, fps: float | None
) -> list[int]:
    if fps is not None and (samples := (duration - _MICROSECOND) * fps) <= frames:
        moments = np.arange(max(1, math.ceil(samples))) / fps
    else:
        # A last frame that stays on screen gets its share of the samples too.
        end = max(starts[-1], duration - float(np.median(np.diff(starts))))
        moments = np.linspace(0, end, frames)
    return [int(after) - 1 for after in np.searchsorted(starts, moments + _MICROSECOND)]
