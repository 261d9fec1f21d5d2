"""Results as lines of JSON."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from lown_cli import exact_json
from lown_cli.errors import LownError
from lown_cli.results.result import Result
from lown_cli.settings.settings import FORMAT

UNUSED_SUFFIX = ".unused.jsonl"
_DEEPEST_RECORD = 2000


def to_line(result: Result) -> bytes:
    return exact_json.dumps(result).encode() + b"\n"


def from_line(line: bytes, origin: str) -> Result:
    match result := _parse(line):
        case {"id": _, "input": _, "settings": {"format": int(version)}} if version > FORMAT:
            raise LownError(f"{origin} has results format {version}: upgrade lown to read it.")
        case {"id": _, "input": _, "settings": {"format": int()}, "error": str()} | {
            "id": _,
            "input": dict(),
            "settings": {"format": int()},
            "answer": str(),
        }:
            return cast(Result, result)
    raise LownError(f"{origin} is not a result that lown wrote.")


def _parse(line: bytes) -> Any:
    try:
        return exact_json.loads(line.decode("utf-8-sig"))
    except ValueError:
        return None
    except RecursionError:
        # Release 0.1.0 had no limit on a record's nesting but Python's own.
        if sys.getrecursionlimit() >= 2 * _DEEPEST_RECORD:
            return None
        sys.setrecursionlimit(2 * _DEEPEST_RECORD)
        return _parse(line)


def is_torn(line: bytes) -> bool:
    """Whether this is a result's line that a crash or a full disk cut short."""
    if line.endswith(b"\n") or not b'{"id": '.startswith(line.rstrip(b"\0")[:7]):
        return False
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return True
    return False


def read_results(path: Path) -> Iterator[Result]:
    """A torn last line is passed over, so that a run's file can be read while it is written."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.strip() and not is_torn(line):
                    yield from_line(line, f"Line {number} of {path}")
    except OSError as error:
        raise LownError(f"Cannot read {path}: {error.strerror}.") from error


def unused_file_of(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".jsonl") + UNUSED_SUFFIX)
