"""Opening one local clip with PyAV, and nothing that the clip points to."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.media import content
from lown_cli.media.files import describe, open_regular

# Demuxers of self-contained files: no playlists, scripts or numbered image sequences.
_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,rm,nut,gif,apng,"
    "h264,hevc,m4v,mpegvideo,ivf,obu,yuv4mpegpipe"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
# Older PyAV fails on a title that is not UTF-8 unless told otherwise; newer has no such switch.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
)


class _NamelessFile:
    """Hides the name, which FFmpeg could take for a protocol, a pattern or a format."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.read = file.read
        self.tell = file.tell

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # A damaged index; PyAV would print the exception.
            return -1


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    with open_regular(path) as file:
        found = content.identify(file)
        # FFmpeg opens HEIC and AVIF as MP4, and would show a single tile or the thumbnail.
        if found in (content.HEIC, content.AVIF):
            raise content.wrong_content(path, found, "a video")
        try:
            container = av.open(_NamelessFile(file), "r", container_options=_OPTIONS, **_ANY_TAGS)
        except av.FFmpegError as error:
            if found and (found.kind == "video" or found is content.GIF):
                raise damaged(path, describe(error)) from error
            raise content.wrong_content(path, found, "a video") from error
        with container:
            yield container, _main_stream(container, path)


def _main_stream(container: InputContainer, path: Path) -> VideoStream:
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise RecordError("no video stream", f"{path} has no video stream.")
    stream = max(streams, key=lambda s: bool(s.disposition & Disposition.default))
    if stream.codec_context is None:
        raise RecordError("unsupported codec", f"{path} uses a codec that FFmpeg cannot decode.")
    check_frame_size(path, stream.codec_context.width, stream.codec_context.height)
    stream.codec_context.thread_count = 1
    return stream


def check_frame_size(path: Path, width: int, height: int) -> None:
    if width * height > limits.FRAME_PIXELS:
        raise RecordError(
            "too many pixels",
            f"{path} has too many pixels: its frames are {width} x {height}, "
            f"and the limit is {limits.FRAME_PIXELS:,}.",
        )


def truncated(path: Path) -> RecordError:
    return RecordError("truncated video", f"{path} is a truncated or incomplete video.")


def damaged(path: Path, detail: str) -> RecordError:
    return RecordError("damaged video", f"{path} is a damaged or incomplete video: {detail}.")
