"""The text and JSON that share a picture's name, in a folder or in a tar."""

from typing import Any

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.inputs.json_text import parse
from lown_cli.media.source import Source

PARSED = (".txt", ".json", ".cls")


def parse_companion(source: Source, suffix: str) -> Any:
    if source.size == 0:
        return ""
    if (source.size or 0) > limits.LINE_BYTES:
        limit = limits.LINE_BYTES // 2**20
        raise RecordError("text too long", f"{source} is past the limit of {limit} MiB.")
    with source.open() as file:
        content = file.read()
    try:
        if suffix.endswith("json"):
            return parse(content)
        return content.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError as error:
        raise RecordError("not UTF-8", f"{source} is not UTF-8 text.") from error
    except ValueError as error:
        raise RecordError("invalid JSON", f"{source} is not valid JSON ({error}).") from error
