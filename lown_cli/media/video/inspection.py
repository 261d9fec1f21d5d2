"""Learning a clip's frame count, timing and completeness without decoding it."""

from array import array
from dataclasses import dataclass

import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.video.stream import VideoStream
from numpy.typing import NDArray

from lown_cli.media import content
from lown_cli.media.source import Source
from lown_cli.media.video.completeness import is_cut_short
from lown_cli.media.video.container import damaged, open_video, truncated
from lown_cli.media.video.key_frames import restarts_decoding
from lown_cli.media.video.sampling import Timeline, measure_timeline

_SEEKABLE = ("mov", "matroska", "mpegts", "flv")
_STATE_THEIR_DURATION = ("matroska", "flv")
_DURATION_SLACK_SECONDS, _DURATION_SLACK_SHARE = 1.0, 0.05
_FALLBACK_RATE = 25


@dataclass(frozen=True)
class Inspection:
    container: str
    codec: str
    timeline: Timeline
    # Ascending presentation stamps of the visible frames; None if they cannot guide a seek.
    stamps: NDArray[np.int64] | None
    key_stamps: NDArray[np.int64]
    trimmed: bool
    closed_groups: bool


class Stamps:
    """The times of a stream's packets or frames, at eight bytes each."""

    def __init__(self) -> None:
        self.count = 0
        self._values = array("q")
        self._last = (-(2**63), 0)

    def add(self, stamp: int | None, length: int | None) -> None:
        self.count += 1
        if stamp is not None:
            self._values.append(stamp)
            self._last = max(self._last, (stamp, length or 0))

    def ascending(self) -> NDArray[np.int64] | None:
        """None unless every frame has a time of its own."""
        values = np.sort(np.asarray(self._values, np.int64))
        return values if len(values) == self.count and np.diff(values).all() else None

    def timeline(self, stream: VideoStream, trusted: bool = True) -> Timeline:
        values = self.ascending() if trusted else None
        if values is None or not stream.time_base:
            # Without stamps, the average rate is only the demuxer's default.
            return Timeline(self.count, float(stream.guessed_rate or _FALLBACK_RATE))
        tick = float(stream.time_base)
        rate = float(stream.average_rate or stream.guessed_rate or _FALLBACK_RATE)
        return measure_timeline(
            values.astype(np.float64) * tick, max(0, self._last[1]) * tick, rate
        )


def inspect_clip(source: Source) -> Inspection:
    with source.open() as file:
        if is_cut_short(file, content.identify(file)):
            raise truncated(source)
    with open_video(source) as (container, stream):
        return _demux(source, container, stream)


def _demux(source: Source, container: InputContainer, stream: VideoStream) -> Inspection:
    format_name = container.format.name.split(",")[0]
    codec = stream.codec_context.codec.canonical_name
    visible, keys = Stamps(), array("q")
    hidden, seconds_read, started, closed_groups = 0, 0.0, False, True
    for packet in container.demux(*container.streams):
        seconds_read = max(seconds_read, _end_seconds(packet))
        if packet.stream_index != stream.index or not packet.size:
            continue
        # AVI stores no presentation times, and FFmpeg's guesses at them have gaps.
        stamp = packet.dts if format_name == "avi" else packet.pts
        if packet.is_keyframe:
            started = True
            if stamp is not None:
                keys.append(stamp)
            closed_groups = closed_groups and restarts_decoding(packet, codec)
        elif keys and stamp is not None and stamp < keys[-1]:
            closed_groups = False
        # A recording can begin between key frames, with packets that cannot be shown.
        if packet.is_discard or not started:
            hidden += 1
        else:
            visible.add(stamp, packet.duration)

    lacks_packets = format_name == "mov" and visible.count + hidden < stream.frames
    if lacks_packets or format_name in _STATE_THEIR_DURATION:
        declared = (container.duration or 0) / 1e6
        if declared - seconds_read > max(_DURATION_SLACK_SECONDS, _DURATION_SLACK_SHARE * declared):
            raise truncated(source)
    if not visible.count:
        raise damaged(source, "it has no frames to show")

    key_stamps = np.asarray(keys, np.int64)
    runs_forward = bool((np.diff(key_stamps) > 0).all())  # Joined recordings restart their clock.
    return Inspection(
        container=format_name,
        codec=codec,
        timeline=visible.timeline(stream, trusted=runs_forward),
        stamps=visible.ascending() if runs_forward and format_name in _SEEKABLE else None,
        key_stamps=key_stamps,
        trimmed=hidden > 0 or lacks_packets,
        closed_groups=closed_groups,
    )


def _end_seconds(packet: Packet) -> float:
    if packet.pts is None or not packet.time_base:
        return 0.0
    return (packet.pts + (packet.duration or 0)) * float(packet.time_base)
