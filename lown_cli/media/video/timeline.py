"""When each frame of a clip is shown."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

# A clip is steady while every frame is within one frame, or this share of the clip's length,
# of where an even rate would put it.
_DRIFT_SHARE = 0.02


@dataclass(frozen=True)
class Timeline:
    # Seconds on a player's clock: when each frame appears, and when the last one goes.
    starts: NDArray[np.float64]
    end: float
    rate: float
    varies: bool = False
    # The key frames' numbers, ascending. None if every frame stands alone.
    keys: NDArray[np.int64] | None = None

    @property
    def count(self) -> int:
        return len(self.starts)

    def with_keys(self, keys: Sequence[int] | NDArray[np.int64]) -> "Timeline":
        numbers = np.unique(np.asarray(keys, np.int64))
        return replace(self, keys=numbers[(numbers >= 0) & (numbers < self.count)])


def steady_timeline(count: int, rate: float) -> Timeline:
    return Timeline(np.arange(count) / rate, count / rate, rate)


def measure_timeline(starts: NDArray[np.float64], last_length: float, rate: float) -> Timeline:
    """Build a timeline from ascending start times and the average rate that the header states."""
    count = len(starts)
    if count == 1:
        return Timeline(starts, starts[0] + (last_length or 1 / rate), rate)
    elapsed = starts - starts[0]
    duration = float(elapsed[-1] + (last_length or np.median(np.diff(elapsed))))
    interval = duration / count
    tolerance = max(interval, _DRIFT_SHARE * duration)
    varies = bool(np.abs(elapsed - np.arange(count) * interval).max() > tolerance)
    # The header's rate is exact where timestamps are rounded, but some headers are wrong.
    header_fits = not varies and abs(count / rate - duration) <= tolerance
    return Timeline(starts, starts[0] + duration, rate if header_fits else 1 / interval, varies)


class Stamps:
    """The times of a stream's packets or frames, at eight bytes each."""

    def __init__(self) -> None:
        self.count = 0
        self._values, self._key_places = array("q"), array("q")
        self._last = (-(2**63), 0)

    def add(self, stamp: int | None, length: int | None, is_key: bool) -> None:
        if is_key:
            self._key_places.append(self.count)
        self.count += 1
        if stamp is not None:
            self._values.append(stamp)
            self._last = max(self._last, (stamp, length or 0))

    def ascending(self) -> NDArray[np.int64] | None:
        """None unless every frame has a time of its own."""
        values = np.sort(np.asarray(self._values, np.int64))
        return values if len(values) == self.count and np.diff(values).all() else None

    def timed(self, tick: float, origin: float, rate: float) -> Timeline | None:
        """`tick` is a stamp's unit and `origin` the zero of a player's clock, in seconds."""
        values = self.ascending()
        if values is None or not tick:
            return None
        starts = values * tick - min(origin, values[0] * tick)
        keys = np.searchsorted(values, [self._values[place] for place in self._key_places])
        return measure_timeline(starts, max(0, self._last[1]) * tick, rate).with_keys(keys)

    def counted(self, rate: float) -> Timeline:
        return steady_timeline(self.count, rate).with_keys(self._key_places)
