"""A process that turns media into views. It reads orders and writes replies as pickles."""

import os
import pickle
import signal
import threading
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from lown_cli.media.source import Source
from lown_cli.media.video.sampling import Sampling
from lown_cli.models import views
from lown_cli.models.config import Config

# What a worker writes first, once it has imported all that it needs.
READY = b"!"


@dataclass(frozen=True)
class MediaOrder:
    config: Config
    sources: list[Source]
    sampling: Sampling | None = None  # None for pictures
    max_tiles: int | None = None
    threads: int = 1
    seconds: float = 0
    decord_seconds: float = 0

    def __str__(self) -> str:
        return ", ".join(map(str, self.sources))


@dataclass(frozen=True)
class Decoded:
    pictures: list[views.Picture]
    digests: list[str]  # of each source
    seconds: float
    # For a clip: its reader and its frames' numbers.
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(picture.pixels.nbytes for picture in self.pictures)


def decode(order: MediaOrder) -> Decoded:
    began, config, sources = time.perf_counter(), order.config, order.sources
    digests = [source.sha256 for source in sources]
    if order.sampling is None:
        still = partial(views.still, alone=len(sources) == 1, max_tiles=order.max_tiles)
        pictures = [still(read_image(source), config) for source in sources]
        return Decoded(pictures, digests, time.perf_counter() - began)
    from lown_cli.media.video.clips import read_clip

    clip = read_clip(
        sources[0].frames or sources[0],
        order.sampling,
        partial(views.squash, tile=config.tile),
        threads=order.threads,
        before_decord=partial(_set_deadline, order.decord_seconds),
    )
    details = {"reader": clip.reader, "frames": clip.indices}
    return Decoded([views.clip(clip.frames)], digests, time.perf_counter() - began, details)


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
    orders = os.fdopen(0, "rb")
    replies.write(READY)
    replies.flush()
    while orders.peek(1):
        order: MediaOrder = pickle.load(orders)
        _set_deadline(order.seconds)
        reply: Decoded | RecordError
        try:
            reply = decode(order)
        except RecordError as error:
            reply = error
        except Exception as error:  # Whatever one file provokes, only its record fails.
            reply = RecordError("unreadable file", f"Cannot read {order}: {error!r}.")
        _set_deadline(0)
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
