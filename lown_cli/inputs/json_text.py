"""Parses the JSON that users write, refusing what would be ambiguous."""

from collections import Counter
from typing import Any

from lown_cli import exact_json, limits
from lown_cli.errors import RecordError

BLANK = b" \t\r\n\xef\xbb\xbf"  # white space, and a byte-order mark


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RecordError("repeated key", f"The key {key!r:.60} appears twice in one object.")
    return record


_decoder = exact_json.decoder(object_pairs_hook=_without_repeats)


def parse(text: bytes) -> Any:
    """Raises `ValueError` if it is not JSON in UTF-8, and `RecordError` if we refuse it."""
    try:
        return _decoder.decode(text.lstrip(BLANK).decode())
    except RecursionError:
        raise too_deep() from None


def too_deep() -> RecordError:
    message = f"It is nested too deeply: the limit is {limits.NESTING} levels."
    return RecordError("nested too deeply", message)
