"""Media that a record holds itself: as bytes, base64 or a data URI."""

import base64
import io
import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.inputs.json_text import too_deep
from lown_cli.media import content
from lown_cli.media.source import Source

_DATA_URI = re.compile(r"data:[\w.+-]+/[^,]{0,200},", re.IGNORECASE)
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]{32,}={0,2}\s*")
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_LONGEST_PATH = 4096
BINARY = bytes | bytearray | memoryview


def is_encoded(text: str) -> bool:
    if _DATA_URI.match(text):
        return True
    if not _BASE64.fullmatch(text):
        return False
    if len(text) > _LONGEST_PATH:
        return True
    # A path may look like base64, so what it decodes to decides. JPEG XL's mark is just "/wo".
    start = "".join(text[:64].split())[:32].rstrip("=").ljust(32, "A")
    found = content.identify(io.BytesIO(base64.b64decode(start.encode().translate(_FROM_URL_SAFE))))
    return bool(found and found.kind != "other" and found is not content.JPEG_XL)


def decode(text: str) -> bytes:
    header = _DATA_URI.match(text)
    payload = unquote_to_bytes(text[header.end() :]) if header else text.encode()
    if header and not header[0].lower().endswith(";base64,"):
        return payload
    digits = b"".join(payload.split()).rstrip(b"=").translate(_FROM_URL_SAFE)
    try:
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError as error:
        raise RecordError("bad base64", f"Its base64 is damaged ({error!s:.100}).") from error


def snapshot(value: Any, encoded: Collection[str] | None, depth: int = 0) -> Any:
    """A copy for a result's `input`, where bytes are only described.

    So are the texts in `encoded`, or if that is None, all that hold media.
    """
    if isinstance(value, str):
        is_media = is_encoded(value) if encoded is None else value in encoded
        return {"characters": len(value)} if is_media else value
    if isinstance(value, Source | BINARY):
        return {"bytes": value.size if isinstance(value, Source) else len(value)}
    if (
        value is None
        or type(value) in (int, float)
        or not isinstance(value, Mapping | list | tuple)
    ):
        return value
    if depth >= limits.NESTING:
        raise too_deep()
    if isinstance(value, Mapping):
        return {key: snapshot(each, encoded, depth + 1) for key, each in value.items()}
    copied = [snapshot(each, encoded, depth + 1) for each in value]
    return tuple(copied) if isinstance(value, tuple) else copied
