"""Reads a JSON array of records, or an object that holds one. The file is read whole."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from lown_cli import limits
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.json_text import BLANK, parse
from lown_cli.inputs.record import Record

# An object with one of these is itself a record, whatever lists it holds.
_RECORD_KEYS = {"image", "video", "question", "messages", "conversations", "file_name", "body"}
_USUAL_LISTS = ("data", "questions")


def is_document(file: BinaryIO, path: Path) -> bool:
    """People name both JSON and JSONL either way, so the first two lines decide."""
    lines = (line.strip(BLANK) for line in iter(lambda: file.readline(limits.LINE_BYTES), b""))
    filled = filter(None, lines)
    first, second = next(filled, b""), next(filled, b"")
    file.seek(0)
    is_named_so = path.suffix.lower() == ".json"
    if not first.startswith((b"[", b"{")):
        return False
    try:
        parse(first)
    except (ValueError, RecordError):
        if first in (b"[", b"{") or re.match(rb"\[\s*\{", first):
            return True
        # It may be JSONL whose first line is damaged.
        return is_named_so and (b"[" in first or not second.startswith(b"{"))
    return not second and (is_named_so or first.startswith(b"["))


def read_document(file: BinaryIO, path: Path) -> Iterator[Record]:
    if os.fstat(file.fileno()).st_size > limits.DOCUMENT_BYTES:
        raise LownError(
            f"{path} is past the limit of {limits.DOCUMENT_BYTES // 2**20} MiB for JSON. "
            "JSONL has no limit. Convert it with: jq -c '.[]'"
        )
    try:
        document = parse(file.read())
    except UnicodeDecodeError as error:
        raise LownError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecordError) as error:
        advice = " Put each object on one line: jq -c ." * ("Extra data" in str(error))
        raise LownError(f"{path} is not valid JSON: {str(error).rstrip('.')}.{advice}") from error
    for number, fields in enumerate(_records_in(document, path), 1):
        yield Record(number, fields, f"Record {number} of {path}")


def _records_in(document: Any, path: Path) -> list[Any]:
    if isinstance(document, list):
        return document
    lists = [
        key
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if not lists or document.keys() & _RECORD_KEYS:
        return [document]
    chosen = [key for key in lists if key in _USUAL_LISTS] or lists
    if len(chosen) > 1:
        raise LownError(
            f"{path} holds several lists of records: {', '.join(chosen):.200}. "
            f"Take one with: jq -c '.{chosen[0]:.60}[]'"
        )
    return document[chosen[0]]
