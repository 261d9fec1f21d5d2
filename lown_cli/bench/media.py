"""How long one core takes to turn a photo or a clip into what the tower reads."""

import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from lown_cli.bench.stand_in import TILE
from lown_cli.media.images import read_image
from lown_cli.media.source import Source
from lown_cli.media.video.clips import read_clip
from lown_cli.media.video.sampling import Sampling
from lown_cli.models import views

PHOTO_SIZE, PHOTOS = (4032, 3024), 4
CLIP_SIZE, RATE, BITS_A_SECOND = (1920, 1080), 30, 5_000_000
# Three minutes, with a key frame every five seconds.
GROUP_FRAMES, GROUPS = 150, 36


def measure_media() -> list[dict[str, Any]]:
    """A row for each kind of media. `seconds_per_item` is processor time: see docs/media.md."""
    squash = partial(views.squash, tile=TILE)
    with tempfile.TemporaryDirectory() as folder:
        photo, clip = Path(folder, "photo.jpg"), Path(folder, "clip.mp4")
        _scene(*PHOTO_SIZE).save(photo, quality=90)
        _write_clip(clip)
        sample = partial(read_clip, Source(clip), shrink=squash)
        return [
            _row("12-megapixel JPEG", lambda: squash(read_image(photo)), PHOTOS),
            _row("1080p clip, 32 frames", lambda: sample(Sampling())),
            _row("1080p clip, 32 key frames", lambda: sample(Sampling(key_frames=True))),
        ]


def _row(media: str, read: Callable[[], object], repeats: int = 1) -> dict[str, Any]:
    began = time.process_time()
    for _ in range(repeats):
        read()
    return {"media": media, "seconds_per_item": (time.process_time() - began) / repeats, "cores": 1}


def _scene(width: int, height: int) -> Image.Image:
    """Broad patches of colour under fine grain, which compress about as a photograph does."""
    rng = np.random.default_rng(0)
    patches, grain = (
        Image.fromarray(rng.integers(0, 256, (height // side, width // side, 3), np.uint8))
        for side in (60, 4)
    )
    return Image.blend(patches.resize((width, height)), grain.resize((width, height)), 0.2)


def _write_clip(path: Path) -> None:
    """A slow pan. One group of frames is encoded, and its packets are repeated."""
    width, height = CLIP_SIZE
    scene = av.VideoFrame.from_image(_scene(width, height)).to_ndarray(format="yuv420p")
    pattern = f"keyint={GROUP_FRAMES}:scenecut=0:bframes=3:b-adapt=0"
    with av.open(str(path), "w") as container:
        options = {"preset": "superfast", "x264-params": pattern}
        stream = container.add_stream("libx264", RATE, options=options)
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = width, height, BITS_A_SECOND
        codec.thread_count = 1  # So that every machine decodes the same clip.
        group = []
        for number in range(GROUP_FRAMES):
            frame = av.VideoFrame.from_ndarray(_panned(scene, number), "yuv420p")
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            group += stream.encode(frame)
        group += stream.encode(None)
        for repeat in range(GROUPS):
            container.mux([_delayed(packet, repeat * GROUP_FRAMES) for packet in group])


def _panned(planes: np.ndarray, step: int) -> np.ndarray:
    height, width = len(planes) * 2 // 3, planes.shape[1]
    brightness, colour = planes[:height], planes[height:].reshape(-1, width // 2)
    moved = np.roll(brightness, 2 * step, 1), np.roll(colour, step, 1).reshape(-1, width)
    return np.concatenate(moved)


def _delayed(packet: av.Packet, frames: int) -> av.Packet:
    assert packet.pts is not None and packet.dts is not None
    copy = av.Packet(bytes(packet))
    copy.stream, copy.time_base, copy.is_keyframe = (
        packet.stream,
        packet.time_base,
        packet.is_keyframe,
    )
    copy.pts, copy.dts, copy.duration = packet.pts + frames, packet.dts + frames, 1
    return copy
