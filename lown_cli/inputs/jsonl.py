"""Reads JSONL. A bad line becomes a record with an error, and reading goes on."""

import json
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any, BinaryIO

from lown_cli import limits
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.json_text import BLANK, parse
from lown_cli.inputs.record import Record

_EXCERPT_BYTES = 200
_TABLE, _ENCODING = "CSV, not JSONL", "not UTF-8"


def read_jsonl(file: BinaryIO, name: Path | str) -> Iterator[Record]:
    """Refuses a file that is plainly in another format, rather than fail each of its lines."""
    first = list(islice(read_lines(file, name), 10))
    errors = [record.error for record in first if record.error]
    if errors and len(errors) == len(first) and errors[0].cause in (_TABLE, _ENCODING):
        raise LownError(f"{first[0].origin}: {errors[0]}")
    file.seek(0)
    yield from read_lines(file, name)


def read_lines(file: BinaryIO, name: Path | str) -> Iterator[Record]:
    """Each record is given as soon as its line arrives, so this suits a pipe."""
    for number in count(1):
        line = file.readline(limits.LINE_BYTES + 1)
        if not line:
            return
        if len(line) > limits.LINE_BYTES or line.strip(BLANK):
            yield _record(number, line, f"Line {number} of {name}")
        while len(line) > limits.LINE_BYTES and not line.endswith(b"\n"):
            line = file.readline(limits.LINE_BYTES + 1)


def _record(number: int, line: bytes, origin: str) -> Record:
    try:
        return Record(number, _parse(line), origin)
    except RecordError as error:
        return Record(number, line[:_EXCERPT_BYTES].decode(errors="replace").strip(), origin, error)


def line_too_long() -> RecordError:
    limit = limits.LINE_BYTES // 2**20
    return RecordError("line too long", f"The line is longer than the limit of {limit} MiB.")


def _parse(line: bytes) -> dict[str, Any]:
    if len(line) > limits.LINE_BYTES:
        raise line_too_long()
    try:
        fields = parse(line)
    except ValueError as error:
        raise _explain(line.strip(BLANK), error) from error
    if not isinstance(fields, dict):
        raise _explain(line.strip(BLANK), None)
    return fields


def _explain(line: bytes, cause: ValueError | None) -> RecordError:
    if isinstance(cause, UnicodeDecodeError) or b"\0" in line:
        return RecordError(
            _ENCODING,
            "It is not UTF-8 text. Save text as UTF-8, and give Parquet or tar by its file's name.",
        )
    if line.startswith(b"["):
        return RecordError(
            "JSON array",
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
        return RecordError(_TABLE, "It looks like CSV, which is read from a file named .csv.")
    if isinstance(cause, json.JSONDecodeError):
        return RecordError(
            "invalid JSON", f"It is not valid JSON ({cause.msg}: column {cause.colno})."
        )
    return RecordError("invalid JSON", "It is not a JSON object.")
