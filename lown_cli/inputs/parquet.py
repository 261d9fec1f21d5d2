"""Reads Parquet a few rows at a time, with any pictures that it embeds."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from lown_cli import exact_json, limits
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.record import Record

_MOST_BATCH_ROWS, _MOST_BATCH_BYTES = 64, 2**30
# Pictures hardly compress, so a large column that shrinks this much holds something else.
_BOMB_RATIO = 1000


def read_parquet(file: BinaryIO, path: Path) -> Iterator[Record]:
    """A damaged row group fails as one record, and the next group is read."""
    table, before = _open(file, path), 0
    for index in range(table.num_row_groups):
        group = table.metadata.row_group(index)
        number, last = before + 1, before + group.num_rows
        try:
            for batch in table.iter_batches(_batch_rows(group), [index], use_threads=False):
                for row in batch.to_pylist():
                    yield Record(number, _plain(row), f"Row {number} of {path}")
                    number += 1
        except (pa.ArrowException, OSError, ValueError, OverflowError, RecordError) as error:
            reason = " ".join(str(error).split())[:200]
            failure = RecordError("unreadable row group", f"They cannot be read ({reason}).")
            yield Record(number, "", f"Rows {number} to {last} of {path}", failure)
        before = last


def count_rows(file: BinaryIO, path: Path) -> int:
    return _open(file, path).metadata.num_rows


def holds_pixels(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            columns = _open(file, path).schema
    except (OSError, LownError):
        return True  # Reading it will say what is wrong.
    return any(
        column.physical_type == "BYTE_ARRAY" and column.logical_type.type == "NONE"
        for column in map(columns.column, range(len(columns)))
    )


def _open(file: BinaryIO, path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(
            file, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True
        )
    except (pa.ArrowException, OSError) as error:
        raise LownError(f"{path} is not a whole Parquet file ({error!s:.200}).") from error


def _batch_rows(group: pq.RowGroupMetaData) -> int:
    """Judged from the metadata, before anything is unpacked."""
    rows, size = max(1, group.num_rows), 1
    for column in map(group.column, range(group.num_columns)):
        unpacked = column.total_uncompressed_size
        size += unpacked
        is_bomb = unpacked > max(limits.EMBEDDED_BYTES, _BOMB_RATIO * column.total_compressed_size)
        if (
            is_bomb
            or unpacked > rows * limits.EMBEDDED_BYTES
            or column.num_values > rows * limits.VALUES
        ):
            raise RecordError("too large", f"{column.path_in_schema:.60} is past the limit on size")
    # A dictionary can repeat one value, as large as its whole column, in every row.
    return max(1, min(_MOST_BATCH_ROWS, _MOST_BATCH_BYTES // size))


def _plain(value: Any) -> Any:
    """With dates, decimals and other types that JSON lacks as it would write them."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Decimal):
        return exact_json.loads(str(value))
    if value is None or value != value:
        return None
    if isinstance(value, str | bytes | int | float):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
