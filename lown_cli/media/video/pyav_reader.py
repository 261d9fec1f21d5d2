"""Reading chosen frames with PyAV: by seeking where timestamps allow it, else from the start."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from queue import SimpleQueue

import av
import numpy as np
from av.packet import Packet
from av.video.frame import VideoFrame

from lown_cli.media.source import Source
from lown_cli.media.video.container import damaged
from lown_cli.media.video.decoder import Decoder, MissedFrameError, open_decoder
from lown_cli.media.video.inspection import Inspection, timeline_of
from lown_cli.media.video.nal_units import temporal_layer
from lown_cli.media.video.timeline import Stamps, Timeline

# Each holds its reference frames and its own index of the file. Further threads work inside them.
_MOST_DECODERS = 16


def read_with_pyav[T](
    source: Source,
    clip: Inspection,
    sample: Callable[[Timeline], list[int]],
    keep: Callable[[VideoFrame], T],
    threads: int,
) -> tuple[list[int], dict[int, T]]:
    """Return the frame numbers sampled, and what `keep` made of the frame with each number."""
    indices = sample(clip.timeline)
    try:
        with suppress(MissedFrameError):
            return indices, _read_by_seeking(source, clip, indices, keep, threads)
        found, decoded = _read_in_order(source, clip, indices, keep, threads)
        # Not every packet is a frame (interlaced fields, say), so sample what really decodes.
        if (resampled := _resampled(clip.timeline, decoded, sample)) != indices:
            indices = resampled
            found, _ = _read_in_order(source, clip, indices, keep, threads)
    except av.FFmpegError:
        if threads == 1:
            raise
        # Only a single thread can tell which packet is bad, and so whether it matters.
        return read_with_pyav(source, clip, sample, keep, 1)
    if lost := [index for index in indices if index not in found]:
        raise damaged(source, f"frame {lost[0]} does not decode in full")
    return indices, found


def _resampled(
    listed: Timeline, decoded: Timeline, sample: Callable[[Timeline], list[int]]
) -> list[int]:
    if decoded.count != listed.count:
        return sample(decoded)
    # Without timestamps, only decoding shows where an open GOP's key frame belongs.
    return sample(listed if decoded.keys is None else listed.with_keys(decoded.keys))


def _read_by_seeking[T](
    source: Source,
    clip: Inspection,
    indices: list[int],
    keep: Callable[[VideoFrame], T],
    threads: int,
) -> dict[int, T]:
    """Frames that follow the same key frame form a run. Runs are decoded side by side."""
    stamps = clip.stamps
    if stamps is None:
        raise MissedFrameError
    runs: dict[int, list[int]] = defaultdict(list)
    for index in sorted(set(indices)):
        runs[int(np.searchsorted(clip.key_stamps, stamps[index], "right"))].append(index)
    if 0 in runs:  # Shown before the first key frame.
        raise MissedFrameError
    idle: SimpleQueue[Decoder] = SimpleQueue()

    def read_run(keys: int) -> dict[int, T]:
        decoder, wanted = idle.get(), stamps[runs[keys]].tolist()
        try:
            frames = decoder.frames_at(wanted, clip.key_stamps[:keys], partial(_may_skip, clip))
            return dict(zip(runs[keys], map(keep, frames), strict=True))
        finally:
            idle.put(decoder)

    workers = min(threads, len(runs), _MOST_DECODERS)
    with ExitStack() as stack:
        for _ in range(workers):
            idle.put(stack.enter_context(open_decoder(source, clip.track, -(-threads // workers))))
        pool = stack.enter_context(ThreadPoolExecutor(workers))
        return {index: kept for run in pool.map(read_run, runs) for index, kept in run.items()}


def _may_skip(clip: Inspection, packet: Packet) -> bool:
    """Whether other frames stay exactly the same if this one, being non-reference, is left out."""
    if clip.appearance.interlaced:  # The packet may be the second field of a wanted frame.
        return False
    if clip.codec == "hevc":
        return temporal_layer(packet) == clip.top_layer
    return clip.codec in ("h264", "mpeg2video")


def _read_in_order[T](
    source: Source,
    clip: Inspection,
    indices: list[int],
    keep: Callable[[VideoFrame], T],
    threads: int,
) -> tuple[dict[int, T], Timeline]:
    wanted, found, stamps = set(indices), {}, Stamps()
    with open_decoder(source, clip.track, threads) as decoder:
        for index, frame in enumerate(decoder.all_frames()):
            if frame is None:
                stamps.add(None, None, False)
                continue
            stamps.add(frame.pts, None, frame.key_frame)
            if index in wanted:
                found[index] = keep(frame)
        return found, timeline_of(stamps, decoder.stream)
