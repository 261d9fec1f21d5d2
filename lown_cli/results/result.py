"""Result records, and their form as lines of JSON."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.settings.settings import FORMAT

Result = dict[str, Any]

# JSON lets these through, but terminals obey the first range and editors break lines at the rest.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Failure(Result):
    """The result of a record that failed."""

    cause: str  # what the summary groups it by


class Reused(Result):
    """An answer that an earlier run stored."""

    place: int  # which of the stored answers it is
    is_renumbered: bool


def device_seconds(result: Result) -> float:
    """An answer's share of the device's busy time."""
    return result["seconds"]["encode"] + result["seconds"]["decode"]


def to_line(result: Result) -> bytes:
    text = json.dumps(result, ensure_ascii=False)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode() + b"\n"


def from_line(line: bytes, origin: str) -> Result:
    try:
        result = json.loads(line)
    except (ValueError, RecursionError):
        result = None
    match result:
        case {"id": _, "input": _, "settings": {"format": int(version)}} if version > FORMAT:
            raise LownError(f"{origin} has results format {version}: upgrade lown to read it.")
        case {"id": _, "input": _, "settings": {"format": int()}, "error": str()} | {
            "id": _,
            "input": dict(),
            "settings": {"format": int()},
            "answer": str(),
        }:
            return result
    raise LownError(f"{origin} is not a result that lown wrote.")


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


def holds_results(path: Path) -> bool:
    try:
        return next(read_results(path), None) is not None
    except LownError:
        return False
