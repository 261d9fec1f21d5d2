"""Learning a clip's frame count, timing and completeness from its packets and first frame."""

from array import array
from dataclasses import dataclass
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from numpy.typing import NDArray

from lown_cli.media import content
from lown_cli.media.source import Source
from lown_cli.media.video.completeness import is_cut_short
from lown_cli.media.video.container import damaged, main_track, open_video, truncated
from lown_cli.media.video.decoder import open_decoder, stamp_of
from lown_cli.media.video.frames import Appearance, read_appearance
from lown_cli.media.video.nal_units import restarts_decoding, temporal_layer
from lown_cli.media.video.timeline import Stamps, Timeline

_SEEKABLE = ("mov", "matroska", "mpegts", "flv", "mxf")
# These may stamp packets in the order of decoding, which B-frames make differ from that shown.
_SEEKABLE_WITHOUT_B_FRAMES = ("avi", "asf", "ogg", "nut", "ivf")
_STATE_THEIR_DURATION = ("matroska", "flv", "mxf")
_DURATION_SLACK_SECONDS, _DURATION_SLACK_SHARE = 1.0, 0.05
_FALLBACK_RATE = 25


@dataclass(frozen=True)
class Inspection:
    container: str
    track: int
    codec: str
    timeline: Timeline
    # Ascending presentation stamps of the visible frames; None if they cannot guide a seek.
    stamps: NDArray[np.int64] | None
    key_stamps: NDArray[np.int64]
    trimmed: bool
    closed_groups: bool
    # The highest temporal layer, if it is HEVC.
    top_layer: int
    # Rotation and mirroring show only on a decoded frame.
    first: VideoFrame
    appearance: Appearance


def timeline_of(stamps: Stamps, stream: VideoStream, trusted: bool = True) -> Timeline:
    origin = max(0, cast(InputContainer, stream.container).start_time or 0) / av.time_base
    rate = float(stream.average_rate or stream.guessed_rate or _FALLBACK_RATE)
    timed = stamps.timed(float(stream.time_base or 0), origin, rate) if trusted else None
    # Without stamps, the average rate is only the demuxer's default.
    return timed or stamps.counted(float(stream.guessed_rate or _FALLBACK_RATE))


def inspect_clip(source: Source) -> Inspection:
    with source.open() as file:
        if is_cut_short(file, content.identify(file)):
            raise truncated(source)
    with open_video(source, main_track(source)) as (container, stream):
        return _demux(source, container, stream)


def _demux(source: Source, container: InputContainer, stream: VideoStream) -> Inspection:
    format_name = container.format.name.split(",")[0]
    codec = stream.codec_context.codec.canonical_name
    visible, keys = Stamps(), array("q")
    hidden, top_layer, seconds_read, started, closed_groups = 0, 0, 0.0, False, True
    ends_inside_a_packet = False
    for packet in container.demux(*container.streams):
        if packet.size:
            ends_inside_a_packet = packet.is_corrupt
        seconds_read = max(seconds_read, _end_seconds(packet))
        if packet.stream_index != stream.index or not packet.size:
            continue
        stamp = stamp_of(packet, container)
        if packet.is_keyframe:
            started = True
            if stamp is not None:
                keys.append(stamp)
            closed_groups = closed_groups and restarts_decoding(packet, codec)
        elif keys and stamp is not None and stamp < keys[-1]:
            closed_groups = False
        if codec == "hevc":
            top_layer = max(top_layer, temporal_layer(packet) or 0)
        # A recording can begin between key frames, with packets that cannot be shown.
        if packet.is_discard or not started:
            hidden += 1
        else:
            visible.add(stamp, packet.duration, packet.is_keyframe)

    # A whole recording of a broadcast may well stop inside a packet of sound.
    if ends_inside_a_packet and format_name != "mpegts":
        raise truncated(source)
    lacks_packets = format_name == "mov" and visible.count + hidden < stream.frames
    if lacks_packets or format_name in _STATE_THEIR_DURATION:
        declared = (container.duration or 0) / 1e6
        if declared - seconds_read > max(_DURATION_SLACK_SECONDS, _DURATION_SLACK_SHARE * declared):
            raise truncated(source)
    if not visible.count:
        raise damaged(source, "it has no frames to show")

    key_stamps = np.asarray(keys, np.int64)
    runs_forward = bool((np.diff(key_stamps) > 0).all())  # Joined recordings restart their clock.
    first, appearance = _first_frame(source, stream.index)
    return Inspection(
        container=format_name,
        track=stream.index,
        codec=codec,
        timeline=timeline_of(visible, stream, trusted=runs_forward),
        stamps=visible.ascending() if runs_forward and _is_seekable(format_name, stream) else None,
        key_stamps=key_stamps,
        trimmed=hidden > 0 or lacks_packets,
        closed_groups=closed_groups,
        top_layer=top_layer,
        first=first,
        appearance=appearance,
    )


def _is_seekable(format_name: str, stream: VideoStream) -> bool:
    in_order = not stream.codec_context.has_b_frames
    return format_name in _SEEKABLE or (in_order and format_name in _SEEKABLE_WITHOUT_B_FRAMES)


def _first_frame(source: Source, track: int) -> tuple[VideoFrame, Appearance]:
    with open_decoder(source, track) as decoder:
        frame = next(filter(None, decoder.all_frames()), None)
        if frame is None:
            raise damaged(source, "none of its frames can be decoded")
        return frame, read_appearance(decoder.stream, frame, source)


def _end_seconds(packet: Packet) -> float:
    if packet.pts is None or not packet.time_base:
        return 0.0
    return (packet.pts + (packet.duration or 0)) * float(packet.time_base)
