"""Opening one local clip with PyAV, and nothing that the clip points to."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.media import content
from lown_cli.media.files import describe
from lown_cli.media.source import Source

# Demuxers of self-contained files: no playlists, scripts or numbered image sequences.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,rm,nut,gif,apng,"
    "h264,hevc,m4v,mpegvideo,ivf,obu,yuv4mpegpipe"
)
_THUMBNAIL_SHARE = 0.01
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
# Older PyAV fails on a title that is not UTF-8 unless told otherwise; newer has no such switch.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
)


class _NamelessFile:
    """Hides the name, which FFmpeg could take for a protocol, a pattern or a format."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.read = file.read
        self.tell = file.tell

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # A damaged index; PyAV would print the exception.
            return -1


@contextmanager
def open_container(source: Source) -> Iterator[InputContainer]:
    with source.open() as file:
        found = content.identify(file)
        # FFmpeg opens HEIC as MP4, and would show a single tile or the thumbnail.
        if found is content.HEIC:
            raise content.wrong_content(source, found, "a video")
        try:
            container = av.open(_NamelessFile(file), "r", container_options=_OPTIONS, **_ANY_TAGS)
        except av.FFmpegError as error:
            if found and (found.kind == "video" or found is content.GIF):
                raise damaged(source, describe(error)) from error
            raise content.wrong_content(source, found, "a video") from error
        with container:
            yield container


@contextmanager
def open_video(source: Source, track: int) -> Iterator[tuple[InputContainer, VideoStream]]:
    with open_container(source) as container:
        stream = next(stream for stream in container.streams.video if stream.index == track)
        if stream.codec_context is None:
            message = f"{source} uses a codec that FFmpeg cannot decode."
            raise RecordError("unsupported codec", message)
        check_frame_size(source, stream.codec_context.width, stream.codec_context.height)
        yield container, stream


def main_track(source: Source) -> int:
    """The index of the stream that holds the film."""
    with open_container(source) as container:
        streams = [
            s for s in container.streams.video if not s.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise RecordError("no video stream", f"{source} has no video stream.")
        if len(streams) > 1:
            # Covers and chapter thumbnails are not always flagged, but they have few frames.
            counts = Counter(p.stream_index for p in container.demux(*streams) if p.size)
            few = max(1, _THUMBNAIL_SHARE * max(counts.values(), default=0))
            streams = [stream for stream in streams if counts[stream.index] > few] or streams
        return max(streams, key=lambda stream: bool(stream.disposition & Disposition.default)).index


def check_frame_size(source: Source, width: int, height: int) -> None:
    if width * height > limits.FRAME_PIXELS:
        raise RecordError(
            "too many pixels",
            f"{source} has too many pixels: its frames are {width} x {height}, "
            f"and the limit is {limits.FRAME_PIXELS:,}.",
        )


def truncated(source: Source) -> RecordError:
    return RecordError("truncated video", f"{source} is a truncated or incomplete video.")


def damaged(source: Source, detail: str) -> RecordError:
    return RecordError("damaged video", f"{source} is a damaged or incomplete video: {detail}.")
