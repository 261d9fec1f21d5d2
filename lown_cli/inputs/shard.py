"""Reads a WebDataset tar: adjacent members that share a key are one sample. Nothing is unpacked."""

import bz2
import gzip
import lzma
import os
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.inputs.companions import PARSED, parse_companion
from lown_cli.inputs.record import Record
from lown_cli.media.source import Source

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_DAMAGE = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError, ValueError)
_MOST_MEMBERS = 10_000


class _Header(tarfile.TarInfo):
    """Checks a size before `tarfile` reads or skips that much."""

    def _proc_member(self, tar: tarfile.TarFile) -> Any:
        # The method that tarfile's source offers to subclasses for this.
        if self.size > limits.LINE_BYTES and not self.isreg():
            raise tarfile.ReadError("a header is past the limit on size")
        return super()._proc_member(tar)  # type: ignore[misc]


def read_shard(file: BinaryIO, path: Path) -> Iterator[Record]:
    """Damage fails as one record, after the whole samples that come before it."""
    key, number = "", 1
    members: dict[str, Source] = {}
    try:
        for name, source in _members(file, path):
            folder, slash, base = name.rpartition("/")
            stem, _, suffix = base.partition(".")
            if members and (folder + slash + stem != key or suffix.lower() in members):
                yield _sample(number, key, members, path)
                number, members = number + 1, {}
            key = folder + slash + stem
            members[suffix.lower()] = source(number)
            held = sum(member.bytes_held for member in members.values())
            if held > limits.EMBEDDED_BYTES or len(members) > _MOST_MEMBERS:
                raise tarfile.ReadError(f"{key:.100} is past the limit on a sample's size")
    except (*_DAMAGE, RecursionError) as error:
        message = f"The tar is cut short or damaged here, so the rest is not read ({error!s:.200})."
        yield Record(number, "", f"Sample {number} of {path}", RecordError("damaged tar", message))
    else:
        if members:
            yield _sample(number, key, members, path)


def _members(file: BinaryIO, path: Path) -> Iterator[tuple[str, Callable[[int], Source]]]:
    """Each member's name, and what makes its source once the sample's number is known."""
    status, unpack = os.fstat(file.fileno()), _UNPACKERS.get(os.pread(file.fileno(), 3, 0))
    stream = unpack(file) if unpack else file

    def source(number: int) -> Source:
        assert header is not None
        if not header.isreg():
            return Source(path, f"a link, not a file: {header.name}", data=b"", record=number)
        if unpack and header.size > limits.EMBEDDED_BYTES:
            raise tarfile.ReadError(f"{header.name:.100} is past the limit on a member's size")
        if unpack or (header.name.lower().endswith(PARSED) and header.size <= limits.LINE_BYTES):
            data = stream.read(header.size)
            if len(data) == header.size:
                return Source(path, header.name, data=data, record=number)
        elif header.offset_data + header.size <= status.st_size:
            extent = header.offset_data, header.size
            return Source(path, header.name, extent, record=number, status=status)
        raise tarfile.ReadError(f"it ends inside {header.name:.100}")

    with tarfile.open(fileobj=stream, mode="r:", tarinfo=_Header) as tar:
        while header := tar.next() or _after_end(tar, stream):
            tar.members.clear()  # type: ignore[attr-defined]
            name = header.name.removeprefix("./")
            if header.issparse():
                raise tarfile.ReadError(f"{name:.100} is a sparse file")
            # Hidden members include the "._a.jpg" stubs that macOS adds.
            if (header.isreg() or header.islnk() or header.issym()) and not os.path.basename(
                name
            ).startswith("."):
                yield name, source
            elif unpack and header.size > limits.EMBEDDED_BYTES:
                source(0)


def _after_end(tar: tarfile.TarFile, stream: BinaryIO) -> tarfile.TarInfo | None:
    """The first member of another tar that was joined on, or None at a proper end.

    `tarfile` also takes a cut or a damaged header for the end, which is really a block of zeros.
    """
    stream.seek(tar.offset)
    rest = stream.read(limits.LINE_BYTES)  # This also reaches a compressed file's checksum.
    zeros = len(rest) - len(rest.lstrip(b"\0"))
    if zeros < tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it has no proper end")
    if zeros == len(rest):
        return None
    tar.offset += zeros - zeros % tarfile.BLOCKSIZE
    return tar.next() or _after_end(tar, stream)


def _sample(number: int, key: str, members: dict[str, Source], path: Path) -> Record:
    fields: dict[str, Any] = {"key": key}
    record = Record(number, fields, f"Sample {key} of {path}", name=key, members=members)
    for suffix, member in members.items():
        try:
            is_parsed = f".{suffix}".endswith(PARSED)
            fields[suffix] = parse_companion(member, suffix) if is_parsed else member
        except RecordError as error:
            record.error = error
    return record
