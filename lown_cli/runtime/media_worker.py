"""A process that turns media files into views. It reads requests and writes replies as pickles."""

import os
import pickle
import signal
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from lown_cli.models import views
from lown_cli.models.config import Config


@dataclass(frozen=True)
class Request:
    config: Config
    images: list[Path | Image.Image]
    video: Path | None
    frames: int
    fps: float | None
    reader: str
    seconds: float
    decord_seconds: float


@dataclass(frozen=True)
class Loaded:
    pictures: list[views.Picture]
    seconds: float
    # For a clip: its reader and its frames' numbers.
    details: dict[str, Any] = field(default_factory=dict)


def load(request: Request) -> Loaded:
    began, config = time.perf_counter(), request.config
    if request.video is None:
        alone = len(request.images) == 1
        pictures = [views.still(read_image(image), config, alone=alone) for image in request.images]
        return Loaded(pictures, time.perf_counter() - began)
    from lown_cli.media.video.clips import read_clip

    clip = read_clip(
        request.video,
        request.frames,
        request.fps,
        request.reader,
        partial(views.squash, tile=config.tile),
        partial(_set_deadline, request.decord_seconds),
    )
    details = {"reader": clip.reader, "frames": clip.indices}
    return Loaded([views.clip(clip.frames)], time.perf_counter() - began, details)


def _set_deadline(seconds: float) -> None:
    """Left unhandled, the alarm has the kernel end this process, however it is stuck."""
    signal.setitimer(signal.ITIMER_REAL, seconds)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def serve() -> None:
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Libraries print; that must not reach the replies.
    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        request: Request = pickle.load(requests)
        _set_deadline(request.seconds)
        reply: Loaded | RecordError
        try:
            reply = load(request)
        except RecordError as error:
            reply = error
        except Exception as error:  # Whatever one file provokes, only its record fails.
            reply = RecordError("unreadable file", f"Cannot read {name_of(request)}: {error!r}.")
        _set_deadline(0)
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def name_of(request: Request) -> str:
    sources = [request.video] if request.video else request.images
    return ", ".join(str(file) if isinstance(file, Path) else "a PIL image" for file in sources)
