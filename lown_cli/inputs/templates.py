"""Text with a record's fields in it, such as "png/{imgname}". A field's value stays as it is."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from string import Formatter
from typing import Any

from lown_cli import exact_json
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.embedded import BINARY
from lown_cli.inputs.hints import keys_of
from lown_cli.inputs.record import Record
from lown_cli.media.source import Source

_PADDING = re.compile(r"(0?\d{1,2}d?)?")


@lru_cache(maxsize=1024)
def parse_template(template: str) -> tuple[tuple[str, str | None, str], ...]:
    """Runs of plain text, each with the field that follows it and that field's padding."""
    try:
        parts = list(Formatter().parse(template))
    except ValueError as error:
        problem = str(error)
    else:
        if all(
            name is None or (name and _PADDING.fullmatch(padding or "") and not conversion)
            for _, name, padding, conversion in parts
        ):
            return tuple((text, name, padding or "") for text, name, padding, _ in parts)
        problem = "a field is written {name}, {a.b} or {name:012}"
    raise LownError(f"Cannot read the template {template!r:.80}: {problem}. {{{{ is a brace.")


def is_one_field(template: str) -> bool:
    match parse_template(template):
        case [("", str(), "")]:
            return True
    return False


def render(template: str, record: Record) -> Any:
    """A template that is one field alone gives its value, of whatever type. Others give text."""
    parts = parse_template(template)
    if is_one_field(template):
        return _required(record, str(parts[0][1]))
    return "".join(
        text + ("" if name is None else _padded(as_text(_required(record, name), name), padding))
        for text, name, padding in parts
    )


def as_text(value: Any, name: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list | tuple):
        return ", ".join(as_text(each, name) for each in value)
    if not isinstance(value, Source | BINARY):
        with suppress(TypeError):
            return exact_json.dumps(value) if isinstance(value, dict | int | float) else str(value)
    raise RecordError("bad field", f"{name!r:.60} holds bytes, not text.")


def _padded(text: str, padding: str) -> str:
    if not padding:
        return text
    # Data frames write 12 as 12.0, and CSV as text.
    digits, width = re.sub(r"\A(\d+)\.0+\Z", r"\1", text), int(padding.rstrip("d"))
    return digits.rjust(width, "0" if padding.startswith("0") else " ")


def look_up(fields: Any, name: str) -> Any:
    """The value of a key, or of nested keys and places joined by dots. Raises `KeyError`."""
    if isinstance(fields, list | tuple):
        fields = {str(place): each for place, each in enumerate(fields)}
    if isinstance(fields, Mapping):
        if name in fields:
            return fields[name]
        for dot in re.finditer(r"\.", name):
            with suppress(KeyError):
                return look_up(fields[name[: dot.start()]], name[dot.end() :])
    raise KeyError(name)


def field_of(record: Record, name: str) -> Any:
    """Raises `KeyError`."""
    try:
        return look_up(record.fields, name)
    except KeyError:
        first = name.partition(".")[0]
        return look_up({first: record.implied[first]()}, name)


def _required(record: Record, name: str) -> Any:
    try:
        return field_of(record, name)
    except KeyError:
        if (first := name.partition(".")[0]) in record.implied and first == name:
            detail = f"No .{name} file lies beside it."
        else:
            detail = keys_of([*record.fields, *record.implied], name)
        raise RecordError("missing field", f"It has no {name!r:.60}. {detail}") from None
