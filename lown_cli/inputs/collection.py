"""All the files and folders that a command is given, as one series of records."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.folders import Walk, describes_a_shard, is_media
from lown_cli.inputs.formats import Reader, estimate_records, read_file, reader_for
from lown_cli.inputs.jsonl import read_lines
from lown_cli.inputs.record import Record

STANDARD_INPUT = Path("-")
# Where /dev/stdin and a shell's <(...) live: no folder for media to be relative to.
_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"))
# Files of one format are counted until this many give the records for each byte.
_FILES_COUNTED = 3
_ASKING_KEYS = {"question", "messages", "conversations"}
_ASKING_OPTIONS = {"question", "prompt", "question_key", "messages"}

# A picture or a clip, a file of records with its reader, or a pipe.
_Part = Record | tuple[Path, Reader] | Path


class Collection:
    def __init__(
        self,
        paths: Sequence[Path],
        media_root: Path | None = None,
        *,
        expects_media: bool = False,
        clips_only: bool = False,
    ) -> None:
        """`expects_media` takes a named file of no known kind for a picture, not for JSONL."""
        self.paths = list(paths) or [STANDARD_INPUT]
        self._media_root = media_root and Path(os.path.realpath(media_root))
        self._expects_media, self._clips_only = expects_media, clips_only
        # By kind, as far as the latest reading has come.
        self.passed_over: Counter[str] = Counter()

    @cached_property
    def can_reread(self) -> bool:
        return not any(map(_is_pipe, self.paths))

    @cached_property
    def first(self) -> Record | None:
        """None for a pipe or an empty file. Raises `LownError` if nothing here can be read."""
        if not self.can_reread:
            return None
        walk = Walk(clips_only=self._clips_only)
        parts = self._parts(walk)
        if (part := next(parts, None)) is None:
            kinds = "clips" if self._clips_only else "images or clips"
            note = passed_over_note(walk.passed_over)
            advice = " JSON, JSONL and CSV files are read only if they are named." * bool(note)
            names = ", ".join(map(str, self.paths))
            raise LownError(f"Found no {kinds} in {names}. {note}{advice}".strip())
        if isinstance(part, tuple) and next(parts, None) is None:
            return next(read_file(*part), None)
        return next(self._records(part), None)

    def needs_captions(self, options: Mapping[str, Any]) -> bool:
        """Whether it is pictures or clips alone, and `options` give no question for them."""
        if self.first is None or options.keys() & _ASKING_OPTIONS:
            return False
        walk, firsts = Walk(clips_only=self._clips_only), [self.first]
        for path in self.paths[1:]:
            if not is_media(path.name) and (part := next(self._parts(walk, [path]), None)):
                firsts += [first for first in islice(self._records(part), 1) if not first.error]
        return all(first.name and not first.fields.keys() & _ASKING_KEYS for first in firsts)

    def records(self) -> Iterator[Record]:
        walk = Walk(clips_only=self._clips_only)
        self.passed_over = walk.passed_over
        for part in self._parts(walk):
            yield from self._records(part)

    def estimate(self) -> int | None:
        """About how many records there are. None for a pipe."""
        if not self.can_reread:
            return None
        total = 0.0
        counted: dict[Reader, list[tuple[int, int]]] = {}
        for part in self._parts(Walk(clips_only=self._clips_only)):
            if not isinstance(part, tuple):
                total += 1
                continue
            with suppress(OSError, LownError):
                size, known = part[0].stat().st_size, counted.setdefault(part[1], [])
                if len(known) < _FILES_COUNTED or size < 2**20:
                    known.append((estimate_records(*part), size))
                    total += known[-1][0]
                else:
                    records, sizes = map(sum, zip(*known, strict=True))
                    total += size * records / max(sizes, 1)
        return round(total)

    def _parts(self, walk: Walk, paths: Sequence[Path] = ()) -> Iterator[_Part]:
        for path in paths or self.paths:
            if _is_pipe(path):
                yield path
            elif len(self.paths) > 1 and describes_a_shard(path):
                walk.passed_over[path.suffix] += 1
            else:
                for found in walk.folder(path) if path.is_dir() else [path]:
                    if isinstance(found, Record):
                        yield found
                    elif reader := reader_for(found, expects_media=self._expects_media):
                        yield found, reader
                    else:
                        yield walk.file(found)

    def _records(self, part: _Part) -> Iterator[Record]:
        if isinstance(part, Record):
            yield part
            return
        number, name = 0, part[0] if isinstance(part, tuple) else part
        try:
            for record in read_file(*part) if isinstance(part, tuple) else _read_pipe(part):
                number, record.root = record.number, self._media_root or record.root
                yield record
        except LownError as error:
            # One bad file among many must not end a long run.
            yield Record(number + 1, "", str(name), RecordError("unreadable input", str(error)))


def passed_over_note(kinds: Counter[str]) -> str:
    listed = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common(8))
    files = "file" if kinds.total() == 1 else "files"
    return f"Passed over {kinds.total():,} {files}: {listed}{', ...' * (len(kinds) > 8)}." * bool(
        kinds
    )


def _is_pipe(path: Path) -> bool:
    is_named_pipe = path.is_fifo() and not is_media(path.name)
    return path == STANDARD_INPUT or path.parent in _DESCRIPTORS or is_named_pipe


def _read_pipe(path: Path) -> Iterator[Record]:
    is_standard = path == STANDARD_INPUT
    name = "standard input" if is_standard else path
    try:
        # Not sys.stdin itself: a thread left waiting on that would abort the interpreter's exit.
        with open(
            sys.stdin.fileno() if is_standard else path, "rb", closefd=not is_standard
        ) as file:
            yield from read_lines(file, name)
    except OSError as error:
        raise LownError(f"Cannot read {name}: {error.strerror}.") from error
