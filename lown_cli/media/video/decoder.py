"""Decoding one open clip with PyAV: a stretch after a key frame, or all of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, dropwhile
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.packet import Packet
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType, VideoFrame
from av.video.stream import VideoStream
from numpy.typing import NDArray

from lown_cli.media.source import Source
from lown_cli.media.video.container import open_video

# FFmpeg's own VP8 and VP9 decoders ignore WebM's alpha layer.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_SEEK_ATTEMPTS = 3
_MOST_THREADS = 16  # FFmpeg advises against more.


class MissedFrameError(Exception):
    """A seek did not lead to an intact frame with the expected timestamp."""


def has_alpha_layer(stream: VideoStream) -> bool:
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    return tags.get("alpha_mode") == "1" and stream.codec_context.name in _ALPHA_DECODERS


def stamp_of(packet: Packet, container: InputContainer) -> int | None:
    # AVI stores no presentation times, and FFmpeg's guesses at them have gaps.
    return packet.dts if container.format.name == "avi" else packet.pts


@contextmanager
def open_decoder(source: Source, track: int, threads: int = 1) -> Iterator["Decoder"]:
    with open_video(source, track) as (container, stream):
        yield Decoder(container, stream, threads)


class Decoder:
    """With several threads a bad packet raises, because FFmpeg cannot say which one it was."""

    def __init__(self, container: InputContainer, stream: VideoStream, threads: int) -> None:
        self._container, self.stream = container, stream
        self._codec = stream.codec_context
        if has_alpha_layer(stream):
            name = _ALPHA_DECODERS[self._codec.name]
            self._codec = cast(VideoCodecContext, av.CodecContext.create(name, "r"))
        self._threaded = threads > 1
        self._codec.thread_count, self._codec.thread_type = min(threads, _MOST_THREADS), "AUTO"

    def all_frames(self) -> Iterator[VideoFrame | None]:
        """Every frame in turn. None stands for one that is damaged, or built on one that is."""
        spoilt = False
        for frame in self._frames_and_gaps():
            if frame is not None:
                spoilt = (spoilt and not frame.key_frame) or _spoils_later_frames(frame)
            yield None if frame is None or spoilt or frame.is_corrupt else frame

    def _frames_and_gaps(self) -> Iterator[VideoFrame | None]:
        lost = False
        for packet in self._packets():
            lost = lost and not packet.is_keyframe
            frames = None if lost else self._decode(packet)
            if frames is None and not lost:
                yield from self._decode(None) or ()
                self._codec.flush_buffers()
                lost = True
            if frames is not None:
                yield from frames
            elif not packet.is_discard:
                yield None
        yield from self._decode(None) or ()

    def frames_at(
        self, stamps: Sequence[int], keys: NDArray[np.int64], may_skip: Callable[[Packet], bool]
    ) -> Iterator[VideoFrame]:
        """The frames at ascending `stamps`, which all follow the last of the key frames `keys`."""
        due = list(stamps)
        for frame in self._decode_towards(set(stamps), self._seek(keys), may_skip):
            if frame.pts is None or frame.pts > due[0]:
                break
            if frame.pts >= keys[-1] and _spoils_later_frames(frame):
                break
            if frame.pts == due[0] and not frame.is_corrupt:
                yield frame
                due.pop(0)
                if not due:
                    return
        raise MissedFrameError

    def _decode_towards(
        self, unsent: set[int], packets: Iterator[Packet], may_skip: Callable[[Packet], bool]
    ) -> Iterator[VideoFrame]:
        latest = -(2**63)
        for packet in packets:
            if packet.pts is None:
                raise MissedFrameError
            passing = packet.pts not in unsent
            self._codec.skip_frame = "NONREF" if passing and may_skip(packet) else "DEFAULT"
            frames = self._decode(packet)
            # A packet that is shown before an earlier one is a B-frame, which can be spared.
            if frames is None and not (passing and packet.pts < latest):
                raise MissedFrameError
            yield from frames or ()
            latest = max(latest, packet.pts)
            unsent.discard(packet.pts)
            if not unsent:
                break
        # Draining hands over frames that would otherwise wait for more packets.
        yield from self._decode(None) or ()

    def _seek(self, keys: NDArray[np.int64]) -> Iterator[Packet]:
        # Transport streams land late, so aim further back each time.
        aims = chain(keys[::-1][:_SEEK_ATTEMPTS], [keys[0] - int(1 / self.stream.time_base)])
        for aim in aims:
            try:
                self._container.seek(int(aim), stream=self.stream)
            except av.FFmpegError:
                break
            self._codec.flush_buffers()
            # Others land early, and then only need reading on.
            packets = dropwhile(partial(_precedes_key, stamp=int(keys[-1])), self._packets())
            first = next(packets, None)
            if first is not None and first.pts == keys[-1]:
                return chain([first], packets)
        raise MissedFrameError

    def _packets(self) -> Iterator[Packet]:
        for packet in dropwhile(lambda p: not p.is_keyframe, self._container.demux(self.stream)):
            if packet.size:
                packet.pts = stamp_of(packet, self._container)
                yield packet

    def _decode(self, packet: Packet | None) -> list[VideoFrame] | None:
        """None if the packet is bad."""
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:
            if self._threaded:
                raise
            return None


def _spoils_later_frames(frame: VideoFrame) -> bool:
    return frame.is_corrupt and frame.pict_type != PictureType.B


def _precedes_key(packet: Packet, stamp: int) -> bool:
    return not packet.is_keyframe or packet.pts is None or packet.pts < stamp
