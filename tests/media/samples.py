"""Pictures and clips made on the spot, and ways to compare them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from lown_cli.media.source import Source
from lown_cli.media.video.clips import read_clip
from lown_cli.media.video.sampling import Sampling

DATA = Path(__file__).parent.parent / "data"
INPUTS = DATA / "inputs"
MORE = INPUTS / "more"


def noise(width=24, height=16, channels=3):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)


def distance(first, second):
    first, second = np.asarray(first, float), np.asarray(second, float)
    assert first.shape == second.shape
    return np.abs(first - second).mean()


def read(
    path,
    reader="auto",
    frames=32,
    fps=None,
    *,
    shrink=np.asarray,
    threads=1,
    before_decord=lambda: None,
    **sampling,
):
    source = [*map(Source.of, path)] if isinstance(path, list) else Source.of(path)
    sampling = Sampling(frames, fps, reader, **sampling)
    return read_clip(source, sampling, shrink, threads=threads, before_decord=before_decord)


def numbered_frame(number, width=64, height=48):
    """Eight bars that spell `number` in binary, above a coloured strip."""
    bits = (number >> (np.arange(width) * 8 // width)) & 1
    pixels = np.empty((height, width, 3), np.uint8)
    pixels[:] = (40 + 170 * bits)[:, None]
    pixels[height // 2 :] = (200, 60, 30)
    return pixels


def frame_number(pixels):
    height, width, _ = pixels.shape
    bars = pixels[height // 4, width // 16 :: width // 8, 1][:8]
    return sum(int(level > 128) << bit for bit, level in enumerate(bars))


def write_clip(
    path,
    pictures,
    codec="libx264",
    pix_fmt="yuv420p",
    *,
    rate=10,
    stamps=None,
    options=None,
    muxer=None,
    prepare=lambda stream: None,
    sound_seconds=0,
):
    """Encode arrays, ready frames, or a count of numbered frames. `stamps` count 1/`rate` s."""
    if isinstance(pictures, int):
        pictures = [numbered_frame(number) for number in range(pictures)]
    frames = [_as_frame(picture) for picture in pictures]
    quiet = {"x265-params": "log-level=none:pools=none"} if codec == "libx265" else {}
    with av.open(str(path), "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, rate, options={"g": "12", **quiet, **(options or {})})
        context = stream.codec_context
        context.width, context.height = frames[0].width, frames[0].height
        context.pix_fmt, context.thread_count = pix_fmt, 1
        prepare(stream)
        sound = container.add_stream("aac", 8000, layout="mono") if sound_seconds else None
        for frame, stamp in zip(frames, stamps or range(len(frames)), strict=True):
            frame.pts, frame.time_base = stamp, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if sound:
            write_silence(container, sound, sound_seconds)
    return path


def numbers(clip):
    return [frame_number(frame) for frame in clip.frames]


def tagged(**tags):
    def prepare(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return prepare


def drifting(count, width=96, height=64):
    """Textured frames that move, so that each leans on its neighbours."""
    texture = noise(width // 4, height // 4).repeat(4, 0).repeat(4, 1)
    return [np.roll(texture, (number, 2 * number), (0, 1)) for number in range(count)]


def write_silence(container, stream, seconds):
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), "f4"), "fltp", "mono")
    silence.sample_rate, silence.pts = 8000, 0
    container.mux(stream.encode(silence) + stream.encode(None))


def _as_frame(picture):
    if isinstance(picture, av.VideoFrame):
        return picture
    return av.VideoFrame.from_ndarray(picture, "rgba" if picture.shape[2] == 4 else "rgb24")
