"""One flat Parquet table, with a row for each result."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import batched
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from lown_cli import exact_json
from lown_cli.errors import LownError
from lown_cli.results.exports.export import Export
from lown_cli.results.files import document
from lown_cli.results.lines import read_results
from lown_cli.results.result import Result, device_seconds, error_of, is_answer, question_of

_ROWS_IN_A_GROUP = 10_000
_MOST_COLUMNS = 1000
_MARK = {b"written_by": b"lown export"}
_COUNTS = ("finish", "full_passes", "text_only_passes", "looks", "visual_tokens", "flops")


class _Large(int):
    """A whole number that a column of floats would round."""


def parquet(export: Export) -> None:
    """The results are read twice: first for the columns and their types."""
    kinds: dict[str, set[type]] = defaultdict(set)
    for row in _rows(export):
        for name, value in row.items():
            kinds[name].update([_kind(value)] * (value is not None))
        if len(kinds) > _MOST_COLUMNS:
            raise LownError(f"The records have more than {_MOST_COLUMNS:,} keys between them.")
    schema = pa.schema({name: _type(each) for name, each in kinds.items()}, _MARK)
    texts = {field.name for field in schema if field.type == pa.string()}
    rows = (
        {name: _text(value) if name in texts else value for name, value in row.items()}
        for row in _rows(export)
    )
    with (
        document(export.out, "a table that lown exported", lambda _: _is_ours(export)) as file,
        pq.ParquetWriter(file, schema) as writer,
    ):
        for group in batched(rows, _ROWS_IN_A_GROUP):
            writer.write_table(pa.Table.from_pylist(list(group), schema))
            export.written += len(group)


def _is_ours(export: Export) -> bool:
    """A source is Parquet too."""
    try:
        return (pq.read_schema(export.out).metadata or {}).items() >= _MARK.items()
    except pa.ArrowException:
        return False


def _rows(export: Export) -> Iterator[dict[str, Any]]:
    return map(_row, read_results(export.results))


def _row(result: Result) -> dict[str, Any]:
    row: dict[str, Any] = {"id": result["id"], "question": question_of(result)}
    row |= {"answer": result.get("answer"), "error": error_of(result)}
    if is_answer(result):
        media: Mapping[str, Any] = next(iter(result["media"]), {})
        row |= {name: media.get(name) for name in ("path", "record", "member", "sha256")}
        row |= {name: result.get(name) for name in _COUNTS} | {"seconds": device_seconds(result)}
        for name in ("confidence", "choice", "fields"):
            row |= _prefixed(name, result.get(name))
    return row | _prefixed("input", result["input"])


def _prefixed(prefix: str, values: Any) -> dict[str, Any]:
    pairs = values.items() if isinstance(values, dict) else ()
    return {str(_text(f"{prefix}_{key}")): value for key, value in pairs}


def _kind(value: Any) -> type:
    if type(value) is int and abs(value) >= 2**53:
        return _Large if abs(value) < 2**63 else str
    return float if isinstance(value, float) else type(value)


def _type(kinds: set[type]) -> pa.DataType:
    if kinds and kinds <= {int, _Large}:
        return pa.int64()
    if kinds and kinds <= {int, float}:
        return pa.float64()
    return pa.bool_() if kinds == {bool} else pa.string()


def _text(value: Any) -> str | None:
    """Lists, objects and columns of mixed types become JSON text."""
    if value is None:
        return None
    return (
        value.encode(errors="replace").decode()
        if isinstance(value, str)
        else exact_json.dumps(value)
    )
