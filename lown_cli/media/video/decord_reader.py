"""Reading chosen frames with decord, from the kinds of clip that it gets right."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from PIL import Image, ImageChops, ImageStat

from lown_cli.errors import RecordError
from lown_cli.media.files import describe
from lown_cli.media.quiet import muted_stderr
from lown_cli.media.source import Source
from lown_cli.media.video.container import open_video
from lown_cli.media.video.decoder import has_alpha_layer
from lown_cli.media.video.frames import as_shown, has_alpha
from lown_cli.media.video.inspection import Inspection

# decord opens by name, and other endings could make its FFmpeg choose another demuxer.
_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm")
_CODECS = ("h264", "hevc", "vp9")
_PIXEL_FORMATS = ("yuv420p", "yuvj420p", "yuv422p", "yuv444p", "gbrp")
_ROTATIONS = (Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)
_ROW_ALIGNMENT = 32
# Below 1, decord reads this as a share of the clip; by default it repeats frames unasked.
_MISSING_FRAMES_ALLOWED = "0.000000001"
# In levels of 255: two FFmpeg versions may round colours differently.
_ROUNDING = 1.5


def decord_is_installed() -> bool:
    return find_spec("decord") is not None


def vet_for_decord(source: Source, clip: Inspection) -> Image.Image:
    """Return the first frame as decord should deliver it, or raise if the clip is unsuited."""
    if not decord_is_installed():
        message = f"{source} cannot be read with decord, which is not installed."
        raise RecordError("decord not installed", message)
    file, frame, appearance = source.file, clip.first, clip.appearance
    _refuse(
        source,
        {
            "it is not a file of its own": file is None,
            "it is not MP4, MOV, MKV or WebM": clip.container not in ("mov", "matroska"),
            "its name has an unusual ending": not file or file.suffix.lower() not in _SUFFIXES,
            f"its codec is {clip.codec}": clip.codec not in _CODECS,
            "it was trimmed without re-encoding": clip.trimmed,
            "its timestamps are unusable": clip.stamps is None,
            "its frame rate varies": clip.timeline.varies,
            "its key frames depend on earlier frames": not clip.closed_groups,
            "its colours are HDR or wide-gamut": appearance.colours.need_converting,
        },
    )
    first = as_shown(frame, appearance, source)
    with open_video(source, clip.track) as (container, stream):
        turns = _ROTATIONS if clip.container == "mov" and frame.rotation % 90 == 0 else ()
        _refuse(
            source,
            {
                "it states no duration": not container.duration,
                "it has cover art or a second video stream": len(container.streams.video) > 1,
                "it has transparency": has_alpha(frame) or has_alpha_layer(stream),
                f"its pixels are {frame.format.name}": frame.format.name not in _PIXEL_FORMATS,
                "its pixels are not square": appearance.pixel_aspect != 1,
                "it is mirrored or unusually rotated": appearance.turn not in (None, *turns),
                # decord then counts a row's padding as a fourth channel.
                "its frames are too narrow": 3 * (-first.width % _ROW_ALIGNMENT) >= first.width,
            },
        )
    return first


def _refuse(source: Source, obstacles: dict[str, bool]) -> None:
    for reason, applies in obstacles.items():
        if applies:
            raise RecordError(
                "clip unsuited to decord",
                f"decord is not reliable on {source}: {reason}. Use --video-reader auto or pyav.",
            )


def read_with_decord[T](
    source: Source,
    count: int,
    first: Image.Image,
    indices: list[int],
    shrink: Callable[[Image.Image], T],
) -> dict[int, T]:
    """Return the shrunk frame for each number, if decord agrees on `count` and `first`."""
    with muted_stderr() as log:
        try:
            import decord

            # FFmpeg mentions the damage that it conceals only at this level.
            decord.logging.set_level(decord.logging.INFO)
            assert source.file is not None
            # An absolute path cannot be mistaken for a protocol.
            name = str(source.file.absolute())
            reader = decord.VideoReader(name, num_threads=1, fault_tol=_MISSING_FRAMES_ALLOWED)
            if len(reader) != count:
                raise ValueError(f"it counts {len(reader)} frames instead of {count}")
            if _distance(_frame(reader, 0, first), first) > _ROUNDING:
                raise ValueError("it gives another first frame")
            found = {index: shrink(_frame(reader, index, first)) for index in sorted(set(indices))}
            log.seek(0)
            if b"error" in log.read().lower():  # It conceals damage, and says so only there.
                raise ValueError("it reports damaged frames")
            return found
        except Exception as error:
            # Keep only the words: the traceback would keep the reader alive.
            detail = describe(error)
        finally:
            reader = None  # Ends its decoding thread while stderr is still muted.
    message = f"decord could not read {source}: {detail}. Use --video-reader pyav."
    raise RecordError("decord failed", message)


def _frame(reader: Any, index: int, first: Image.Image) -> Image.Image:
    image = Image.fromarray(reader[index].asnumpy())
    if (image.mode, image.size) != (first.mode, first.size):
        raise ValueError("it gives frames of another shape")
    return image


def _distance(image: Image.Image, other: Image.Image) -> float:
    return max(ImageStat.Stat(ImageChops.difference(image, other)).mean)
