"""Reading chosen frames with PyAV: by seeking where timestamps allow it, else from the start."""

from collections.abc import Callable, Iterator
from itertools import chain, dropwhile
from typing import TypeVar, cast

import av
import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream
from numpy.typing import NDArray
from PIL import Image

from lown_cli.media.source import Source
from lown_cli.media.video.container import damaged, open_video
from lown_cli.media.video.frames import Geometry, as_shown, read_geometry
from lown_cli.media.video.inspection import Inspection, Stamps
from lown_cli.media.video.sampling import Timeline

T = TypeVar("T")

# FFmpeg's own VP8 and VP9 decoders ignore WebM's alpha layer.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_SEEK_ATTEMPTS = 3


def has_alpha_layer(stream: VideoStream) -> bool:
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    return tags.get("alpha_mode") == "1" and stream.codec_context.name in _ALPHA_DECODERS


class Decoder:
    """One open clip, decoded forward from its start or from the last seek."""

    def __init__(self, source: Source, container: InputContainer, stream: VideoStream) -> None:
        self._source, self._container, self._stream = source, container, stream
        self._codec = stream.codec_context
        if has_alpha_layer(stream):
            name = _ALPHA_DECODERS[self._codec.name]
            self._codec = cast(VideoCodecContext, av.CodecContext.create(name, "r"))
            self._codec.thread_count = 1
        self._geometry: Geometry | None = None

    def frames(self) -> Iterator[VideoFrame]:
        return self._decode(self._packets())

    def seek(self, keys: NDArray[np.int64], stamp: int) -> Iterator[VideoFrame]:
        """Decode from one of `keys`, the key frames up to `stamp`; nothing if no seek lands."""
        # Transport streams land late, so aim further back each time.
        aims = chain(keys[::-1][:_SEEK_ATTEMPTS], [keys[0] - int(1 / self._stream.time_base)])
        for aim in aims:
            self._container.seek(int(aim), stream=self._stream)
            self._codec.flush_buffers()
            packets = self._packets()
            first = next(packets, None)
            if first is not None and first.pts is not None and first.pts <= stamp:
                return self._decode(chain([first], packets))
        return iter(())

    def picture(self, frame: VideoFrame) -> Image.Image:
        if frame.is_corrupt:
            raise damaged(self._source, "a frame does not decode in full")
        # Only once: side data ties a frame into a cycle that outlives it until collected.
        self._geometry = self._geometry or read_geometry(self._stream, frame)
        return as_shown(frame, self._geometry, self._source)

    def _packets(self) -> Iterator[Packet]:
        filled = (packet for packet in self._container.demux(self._stream) if packet.size)
        return dropwhile(lambda packet: not packet.is_keyframe, filled)

    def _decode(self, packets: Iterator[Packet]) -> Iterator[VideoFrame]:
        for packet in packets:
            yield from self._codec.decode(packet)
        yield from self._codec.decode(None)


def read_with_pyav(
    source: Source,
    clip: Inspection,
    sample: Callable[[Timeline], list[int]],
    shrink: Callable[[Image.Image], T],
) -> tuple[list[int], dict[int, T]]:
    """Return the frame numbers sampled, and the shrunk frame for each number."""
    indices = sample(clip.timeline)
    if found := _read_by_seeking(source, clip, indices, shrink):
        return indices, found
    found, decoded = _read_in_order(source, indices, shrink)
    if decoded.count != clip.timeline.count:
        # Not every packet was a frame (interlaced fields, say), so sample what really decodes.
        indices = sample(decoded)
        found, _ = _read_in_order(source, indices, shrink)
    return indices, found


def _read_by_seeking(
    source: Source, clip: Inspection, indices: list[int], shrink: Callable[[Image.Image], T]
) -> dict[int, T] | None:
    """None if any frame is not where its timestamp says."""
    if clip.stamps is None:
        return None
    found = {}
    with open_video(source) as (container, stream):
        decoder = Decoder(source, container, stream)
        frames, position = decoder.frames(), int(clip.key_stamps[0])
        for index in sorted(set(indices)):
            stamp = int(clip.stamps[index])
            keys = clip.key_stamps[: np.searchsorted(clip.key_stamps, stamp, "right")]
            try:
                if len(keys) and keys[-1] > position:
                    frames = decoder.seek(keys, stamp)
                frame = next((f for f in frames if f.pts is None or f.pts >= stamp), None)
            except av.FFmpegError:
                return None
            if frame is None or frame.pts != stamp or frame.is_corrupt:
                return None
            found[index], position = shrink(decoder.picture(frame)), stamp
    return found


def _read_in_order(
    source: Source, indices: list[int], shrink: Callable[[Image.Image], T]
) -> tuple[dict[int, T], Timeline]:
    wanted, found, stamps = set(indices), {}, Stamps()
    with open_video(source) as (container, stream):
        decoder = Decoder(source, container, stream)
        for index, frame in enumerate(decoder.frames()):
            stamps.add(frame.pts, None)
            if index in wanted:
                found[index] = shrink(decoder.picture(frame))
        if not stamps.count:
            raise damaged(source, "none of its frames can be decoded")
        return found, stamps.timeline(stream)
