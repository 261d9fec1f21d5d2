"""Reads a record's references."""

from collections.abc import Mapping
from typing import Any

from lown_cli import exact_json
from lown_cli.inputs.sources import listed
from lown_cli.inputs.templates import look_up

USUAL_KEY = "reference"


def values_at(record: Any, key: str) -> list[str]:
    """The texts under a key, which may be nested. Of a conversation, its closing reply."""
    try:
        given = listed(look_up(record, key))
    except KeyError:
        return []
    match given:
        case [*_, {"role": speaker, "content": said} | {"from": speaker, "value": said}]:
            given = [_said(said)] if speaker in ("assistant", "gpt", "model") else []
    return [text for text in map(_as_text, given) if text]


def _said(content: Any) -> str:
    parts = (part.get("text") if isinstance(part, Mapping) else part for part in listed(content))
    return "\n".join(part for part in parts if isinstance(part, str))


def _as_text(value: Any) -> str:
    match value:
        case str(text) | {"answer": str(text)}:  # The second is how VQA's own files list them.
            return text.strip()
        case float() if value.is_integer():
            return str(int(value))
        case dict() | list() | int() | float():
            return exact_json.dumps(value)
    return str(value)
