"""Choosing which frames of a clip the model sees."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lown_cli.errors import RecordError
from lown_cli.media.video.timeline import Timeline, measure_timeline

_MICROSECOND = 1e-6
# Matroska and FLV round times to this, so a frame due at `start` can be stamped just after it.
_MILLISECOND = 1e-3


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

    @property
    def takes_a_part(self) -> bool:
        return self.start is not None or self.end is not None


def sample_indices(timeline: Timeline, sampling: Sampling, name: object) -> list[int]:
    """Frame numbers, counted from the start of the whole clip, which errors call `name`."""
    first, part = _part(timeline, sampling, name) if sampling.takes_a_part else (0, timeline)
    spread = _by_time if part.varies else _by_number
    indices = spread(part, sampling.frames, sampling.fps)
    if sampling.key_frames:
        indices = _nearest_keys(part, indices)
    return [first + index for index in indices]


def _part(whole: Timeline, sampling: Sampling, name: object) -> tuple[int, Timeline]:
    """The frames that are on screen from `start` until `end`, and the number of the first."""
    start = sampling.start or 0
    end = math.inf if sampling.end is None else sampling.end
    if not 0 <= start < end:
        message = f"{name} has no part from {start:g} s to {end:g} s: 0 <= start < end must hold."
        raise RecordError("empty part of a clip", message)
    if start >= whole.end - _MICROSECOND:
        message = f"{name} is {whole.end:g} s long, so it has no part that starts at {start:g} s."
        raise RecordError("start is past the clip's end", message)
    first = max(0, int(np.searchsorted(whole.starts, start + _MILLISECOND / 2, "right")) - 1)
    stop = max(first + 1, int(np.searchsorted(whole.starts, end - _MILLISECOND / 2)))
    starts = np.maximum(whole.starts[first:stop], start)
    part = measure_timeline(starts, max(0, min(end, whole.end) - starts[-1]), whole.rate)
    if whole.varies:
        part = replace(part, varies=part.count > 1)
    elif not part.varies:
        part = replace(part, rate=whole.rate)  # Frames cut short at the ends would skew it.
    return first, part if whole.keys is None else part.with_keys(whole.keys - first)


def _by_number(timeline: Timeline, frames: int, fps: float | None) -> list[int]:
    if fps is not None:
        stride = max(1, round(min(timeline.rate / fps, timeline.count)))
        strided = range(0, timeline.count, stride)
        if len(strided) <= frames:
            return list(strided)
    # Truncated float64, as the models' authors have it; integer arithmetic can be one higher.
    return [int(index) for index in np.linspace(0, timeline.count - 1, frames)]


def _by_time(timeline: Timeline, frames: int, fps: float | None) -> list[int]:
    starts, duration = timeline.starts - timeline.starts[0], timeline.end - timeline.starts[0]
    if fps is not None and (samples := (duration - _MICROSECOND) * fps) <= frames:
        moments = np.arange(max(1, math.ceil(samples))) / fps
    else:
        # A last frame that stays on screen gets its share of the samples too.
        end = max(starts[-1], duration - float(np.median(np.diff(starts))))
        moments = np.linspace(0, end, frames)
    return [int(after) - 1 for after in np.searchsorted(starts, moments + _MICROSECOND)]


def _nearest_keys(timeline: Timeline, indices: list[int]) -> list[int]:
    # A part without a key frame keeps its own frames: any other would show another moment.
    if timeline.keys is None or not len(timeline.keys):
        return indices
    key_starts = timeline.starts[timeline.keys]
    halfway = (key_starts[:-1] + key_starts[1:]) / 2 + _MICROSECOND
    return [int(key) for key in timeline.keys[np.searchsorted(halfway, timeline.starts[indices])]]
