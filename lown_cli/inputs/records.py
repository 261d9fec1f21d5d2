"""Reads JSONL. A bad line becomes an entry with an error, and reading goes on."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, BinaryIO

import jsonlines

from lown_cli import limits
from lown_cli.errors import LownError, RecordError

_EXCERPT_BYTES = 200
_BLANK = b" \t\r\n\xef\xbb\xbf"  # white space, and a byte-order mark
_ARRAY, _TABLE, _ENCODING = "JSON array", "CSV, not JSONL", "not UTF-8"


@dataclass(frozen=True, slots=True)
class Entry:
    number: int  # the line, or the place in a list, counted from 1
    record: Any  # for a line that could not be read, its start
    origin: str  # how a message names it, such as "Line 3 of a.jsonl"
    error: RecordError | None = None


def read_entries(path: Path | None) -> Iterator[Entry]:
    """From a file, or from standard input. Each entry is given as soon as its line arrives."""
    name = path or "standard input"
    try:
        # Not sys.stdin itself: a thread left waiting on that would abort the interpreter's exit.
        with open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as file:
            for number in count(1):
                line = file.readline(limits.LINE_BYTES + 1)
                if not line:
                    return
                if len(line) > limits.LINE_BYTES or line.strip(_BLANK):
                    yield _entry(number, line, f"Line {number} of {name}")
                _skip_rest_of_line(file, line)
    except OSError as error:
        raise LownError(f"Cannot read {name}: {error.strerror}.") from error


def check_is_jsonl(path: Path) -> None:
    """Refuses a file that is plainly in another format, rather than fail each of its lines."""
    first = list(islice(read_entries(path), 10))
    error = first[0].error if first else None
    if error is None or error.cause not in (_ARRAY, _TABLE, _ENCODING):
        return
    if first[0].record == "[" or all(entry.error for entry in first):
        raise LownError(f"{first[0].origin}: {error}")


def count_records(path: Path) -> int:
    with path.open("rb") as file:
        return sum(
            not line.isspace() for line in iter(lambda: file.readline(limits.LINE_BYTES), b"")
        )


def _skip_rest_of_line(file: BinaryIO, line: bytes) -> None:
    while len(line) > limits.LINE_BYTES and not line.endswith(b"\n"):
        line = file.readline(limits.LINE_BYTES + 1)


def _entry(number: int, line: bytes, origin: str) -> Entry:
    try:
        return Entry(number, _parse(line), origin)
    except RecordError as error:
        return Entry(number, line[:_EXCERPT_BYTES].decode(errors="replace").strip(), origin, error)


def _parse(line: bytes) -> dict[str, Any]:
    if len(line) > limits.LINE_BYTES:
        limit = limits.LINE_BYTES // 2**20
        raise RecordError("line too long", f"The line is longer than the limit of {limit} MiB.")
    try:
        return jsonlines.Reader([line], loads=_loads).read(type=dict)
    except jsonlines.InvalidLineError as error:
        raise _explain(line.strip(_BLANK), error.__cause__) from error
    except RecursionError:
        raise RecordError("invalid JSON", "The JSON is nested too deeply.") from None


def _explain(line: bytes, cause: BaseException | None) -> RecordError:
    if isinstance(cause, UnicodeDecodeError) or b"\0" in line:
        return RecordError(_ENCODING, "It is not UTF-8 text. Save the input as JSONL in UTF-8.")
    if line.startswith(b"["):
        return RecordError(
            _ARRAY,
            "It is a JSON array, but JSONL has one object a line. Convert it with: jq -c '.[]'",
        )
    if b"}\r{" in line:
        return RecordError("invalid JSON", "Its lines end in CR alone. Save it with LF or CRLF.")
    if line == b"{":
        return RecordError(
            "invalid JSON",
            "The object spans lines, but JSONL has one a line. Join them with: jq -c .",
        )
    if not line.startswith(b"{") and any(mark in line for mark in b",;\t") and b'":' not in line:
        return RecordError(_TABLE, "It looks like CSV, but JSONL has one JSON object a line.")
    if isinstance(cause, json.JSONDecodeError):
        return RecordError(
            "invalid JSON", f"It is not valid JSON ({cause.msg}: column {cause.colno})."
        )
    return RecordError("invalid JSON", f"It is not a JSON object{f' ({cause})' if cause else ''}.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RecordError("repeated key", f"The key {key!r:.60} appears twice in one object.")
    return record


# Data frames write a missing value as NaN, which JSON lacks: it is read as null.
_loads = partial(json.loads, object_pairs_hook=_without_repeats, parse_constant=lambda _: None)
