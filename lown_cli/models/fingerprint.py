"""Identifies the weights in a folder, so that other weights never resume their answers."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from lown_cli.errors import LownError, RecordError
from lown_cli.media.source import Source

# A larger file's digest is remembered for as long as its stamp stays the same.
REMEMBERED_FROM_BYTES = 64 * 2**20


def whole(small: list[Path], shards: list[Path]) -> str:
    try:
        with ThreadPoolExecutor() as threads:
            digests = "".join(threads.map(_digest, [*small, *shards]))
    except RecordError as error:
        raise LownError(str(error)) from error
    return hashlib.sha256(digests.encode()).hexdigest()[:24]


def _digest(path: Path) -> str:
    source = Source(path, status=path.stat())
    if (source.size or 0) < REMEMBERED_FROM_BYTES:
        return source.sha256
    name = hashlib.sha256(os.fsencode(f"{path} {source.stamp}")).hexdigest()
    note = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "lown", name)
    with suppress(OSError):
        if len(digest := note.read_text()) == len(name):
            return digest
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(source.sha256)
    return source.sha256


def sampled(small: list[Path], shards: list[Path]) -> str:
    """What release 0.1.0 recorded. It misses some changes, so it serves only to read its files."""
    digest = hashlib.blake2b(digest_size=12)
    for path in small:
        digest.update(path.read_bytes())
    for path in shards:
        size = path.stat().st_size
        with path.open("rb", buffering=0) as file:
            for offset in range(0, size, min(max(size // 4096, 4096), 4 * 2**20)):
                file.seek(offset)
                digest.update(file.read(4096))
    return digest.hexdigest()
