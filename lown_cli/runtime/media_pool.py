"""Decodes media ahead of the engine, once for nearby tasks that share it."""

import threading
from collections import OrderedDict, deque
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from lown_cli import limits, machine
from lown_cli.errors import RecordError
from lown_cli.inputs.tasks import Task
from lown_cli.media.video.sampling import Sampling
from lown_cli.models.config import Config
from lown_cli.runtime.media_process import MediaProcess
from lown_cli.runtime.media_worker import Decoded, MediaOrder
from lown_cli.runtime.ordering import Request, closed

MOST_AHEAD, MOST_BYTES_AHEAD = 64, 512 * 2**20
MOST_RECENT, MOST_BYTES_RECENT = 64, 128 * 2**20
_BYTES_FOR_A_WORKER = 2**30

Reply = Decoded | RecordError


class MediaPool:
    def __init__(self, config: Config, cores: int, engines: int = 1) -> None:
        """The workers are doubled whenever all are busy, up to one for each of `cores`."""
        self._config, self._cores = config, cores
        affordable = machine.usable_memory() // engines // _BYTES_FOR_A_WORKER
        self._most_workers = max(1, min(cores, affordable))
        self._changed = threading.Condition()
        self._waiting: deque[Request] = deque()
        self._ready: deque[tuple[Request, Reply]] = deque()
        self._recent: OrderedDict[Hashable, Future[Reply]] = OrderedDict()
        self._processes: list[MediaProcess] = []
        self._bytes_ahead = self._busy = 0
        self._is_closed = False
        self._add_worker()

    def submit(self, request: Request) -> None:
        with self._changed:
            self._waiting.append(request)
            have = len(self._processes)
            if self._busy + len(self._waiting) > have and not self._is_closed:
                for _ in range(min(have, self._most_workers - have)):
                    self._add_worker()
            self._changed.notify_all()

    def has_ready(self) -> bool:
        return bool(self._ready)

    def take(self) -> tuple[Request, Reply]:
        """Waits for the next task whose media has been read."""
        with self._changed:
            self._changed.wait_for(lambda: self._ready or self._is_closed)
            if self._is_closed:
                raise closed()
            request, reply = self._ready.popleft()
            self._bytes_ahead -= _size(reply)
            self._changed.notify_all()
        return request, reply

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._ready.clear()
            self._recent.clear()
            self._changed.notify_all()
        for process in self._processes:
            process.close()

    def _add_worker(self) -> None:
        self._processes.append(process := MediaProcess())
        threading.Thread(target=self._serve, args=(process,), daemon=True).start()

    def _has_work(self) -> bool:
        has_room = len(self._ready) < MOST_AHEAD and self._bytes_ahead < MOST_BYTES_AHEAD
        return self._is_closed or (has_room and bool(self._waiting))

    def _serve(self, process: MediaProcess) -> None:
        # A task that waited for a starting worker would hold up all the results behind it.
        process.wait_until_ready()
        while True:
            with self._changed:
                self._changed.wait_for(self._has_work)
                if self._is_closed:
                    return
                request = self._waiting.popleft()
                self._busy += 1
            try:
                self._decode(request, process)
            except BaseException as error:  # Or the task's waiter would wait for ever.
                self._deliver(request, _unexpected(request, error))
            request.started.set()
            with self._changed:
                self._busy -= 1

    def _decode(self, request: Request, process: MediaProcess) -> None:
        order, reply = self._order(request.task), Future[Reply]()
        key = (*(source.identity for source in order.sources), order.sampling, order.max_tiles)
        with self._changed:
            shared = self._recent.setdefault(key, reply)
            self._recent.move_to_end(key)
            # A lone clip gets every core, and a busy pool one each.
            threads = max(1, self._cores // self._busy)
        if shared is not reply:
            shared.add_done_callback(partial(self._deliver_shared, request))
            return
        request.started.set()
        try:
            reply.set_result(process.decode(replace(order, threads=threads)))
        except BaseException as error:
            reply.set_result(_unexpected(request, error))
        self._forget(key if isinstance(reply.result(), RecordError) else None)
        self._deliver(request, reply.result())

    def _order(self, task: Task) -> MediaOrder:
        own = task.settings
        sampling = Sampling(
            own.frames, own.fps, own.video_reader, own.key_frames, own.start, own.end
        )
        return MediaOrder(
            self._config,
            task.sources,
            sampling if task.is_clip else None,
            own.max_tiles,
            seconds=limits.MEDIA_SECONDS,
            decord_seconds=limits.DECORD_SECONDS,
        )

    def _deliver_shared(self, request: Request, shared: Future[Reply]) -> None:
        reply = shared.result()
        self._deliver(request, replace(reply, seconds=0) if isinstance(reply, Decoded) else reply)

    def _deliver(self, request: Request, reply: Reply) -> None:
        with self._changed:
            self._bytes_ahead += _size(reply)
            self._ready.append((request, reply))
            self._changed.notify_all()

    def _forget(self, failed: Hashable) -> None:
        with self._changed:
            self._recent.pop(failed, None)
            held = count = 0
            for key, reply in reversed([*self._recent.items()]):
                if reply.done():
                    count += 1
                    held += _size(reply.result()) + _bytes_in(key)
                    if count > 1 and (count > MOST_RECENT or held > MOST_BYTES_RECENT):
                        del self._recent[key]


def _size(reply: Reply) -> int:
    return reply.size if isinstance(reply, Decoded) else 0


def _bytes_in(key: Hashable) -> int:
    """A PIL image is known by its own `Source`, which the key then keeps in memory."""
    return sum(getattr(part, "bytes_held", 0) for part in key)  # type: ignore[attr-defined]


def _unexpected(request: Request, error: BaseException) -> RecordError:
    names = ", ".join(map(str, request.task.sources))
    return RecordError("media reader crashed", f"Cannot read {names}: {error!r:.300}.")
