"""Reads CSV and TSV as spreadsheets save them. Every cell stays text, so 007 is not 7."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from lown_cli import limits
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.jsonl import line_too_long
from lown_cli.inputs.record import Record
from lown_cli.options import is_unicode

# People capitalise a heading, but these are the names that we look for.
_KEYS = ("id", "image", "video", "question", "reference", "file_name")
_NOT_UTF8 = 'is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".'
_SAMPLED_LINES = 20
_LONGEST_INDEX = 64


def read_table(file: BinaryIO, path: Path) -> Iterator[Record]:
    """As in VLMEvalKit's files, an `image` cell may hold the `index` of a row to take it from."""
    borrowed = cache(lambda: _borrowed_images(path))
    for record in _records(file, path):
        if index := _borrowed_from(record):
            record.fields["image"] = borrowed().get(index, index)
        yield record


def _borrowed_from(record: Record) -> str | None:
    image = None if record.error or "index" not in record.fields else record.fields.get("image")
    return image if image and len(image) <= _LONGEST_INDEX and "." not in image else None


def _borrowed_images(path: Path) -> dict[str, str]:
    with path.open("rb") as first, path.open("rb") as second:
        wanted = set(map(_borrowed_from, _records(first, path)))
        rows = (record.fields for record in _records(second, path) if not record.error)
        return {
            row["index"]: row["image"]
            for row in rows
            if row["index"] in wanted and len(row["image"]) > _LONGEST_INDEX
        }


def _records(file: BinaryIO, path: Path) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    with io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="") as text:
        sample = [line[:10_000] for line in islice(_lines(text, path), _SAMPLED_LINES)]
        text.seek(0)
        if "\0" in "".join(sample[:1]):  # As UTF-16 has beside each letter.
            raise LownError(f"{path} {_NOT_UTF8}")
        delimiter, width = _dialect(sample, path)
        header: list[str] = []
        number = 0
        for line, row in _rows(_lines(text, path), delimiter):
            if header:
                number += 1
                yield _record(number, header, row, f"Line {line} of {path}")
            elif isinstance(row, list) and _is_header(row, width):
                header = _header(row, path)
        if not header and "".join(sample).strip():
            raise LownError(f"{path} has no row of column names, such as image,question.")


def _lines(text: io.TextIOWrapper, path: Path) -> Iterator[str]:
    while line := text.readline(limits.LINE_BYTES + 1):
        if len(line) > limits.LINE_BYTES:
            raise LownError(f"Cannot read on in {path}. {line_too_long()}")
        yield line


def _dialect(sample: list[str], path: Path) -> tuple[str, int]:
    """The delimiter that best splits the first lines into equal rows, and their width."""

    def merit(delimiter: str) -> tuple[bool, int, int]:
        rows = [row for row in csv.reader(sample, delimiter=delimiter) if any(row)]
        widths = Counter(sum(1 for _ in row) for row in rows if len(row) > 1)
        width, count = next(iter(widths.most_common(1)), (1, 0))
        is_keyed = any(cell.strip().lower() in _KEYS for row in rows[:5] for cell in row)
        return is_keyed, count, width

    best = max("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", key=merit)
    return best, merit(best)[2]


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Each row that is not empty, with the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = reader.line_num + 1
        try:
            if (row := next(reader, None)) is None:
                return
        except csv.Error as error:
            yield line, error
        else:
            if any(cell.strip() for cell in row):
                yield line, row


def _is_header(row: list[str], width: int) -> bool:
    """A title, a comment or Excel's "sep=;" may come first."""
    names = [cell.strip().lower() for cell in row if cell.strip()]
    if re.match(r"#\s|sep=", row[0]):
        return False
    return any(name in _KEYS for name in names) or len(names) > width / 2


def _header(row: list[str], path: Path) -> list[str]:
    names = [cell.strip() for cell in row]
    if not is_unicode("".join(names)):
        raise LownError(f"{path} {_NOT_UTF8}")
    names = [
        name.lower() if name.lower() in _KEYS and name.lower() not in names else name
        for name in names
    ]
    [(name, count)] = Counter(filter(None, names)).most_common(1)
    if count > 1:
        raise LownError(f"{path} has two columns named {name!r:.60}.")
    return names


def _record(number: int, header: list[str], row: list[str] | csv.Error, origin: str) -> Record:
    if isinstance(row, csv.Error):
        message = f'Its quotes are not paired ({row}). Inside quotes, write " as "".'
        return Record(number, "", origin, RecordError("invalid CSV", message))
    cells = row + [""] * (len(header) - len(row))
    record = Record(number, dict(zip(header, cells, strict=False)), origin)
    if not record.fields.get(""):
        record.fields.pop("", None)
    if not all(map(is_unicode, row)):
        record.error = RecordError("not UTF-8", f"It {_NOT_UTF8}")
    elif any(cell.strip() for cell in row[len(header) :]):
        record.error = RecordError(
            "invalid CSV",
            f"It has {len(row)} cells under {len(header)} column names. "
            "Put quotes around text that holds the delimiter.",
        )
    return record
