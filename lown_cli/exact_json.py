"""JSON in which a user's numbers come back as they were written, such as 1.50 or 1e400."""

import json
import math
import re
from typing import Any, Self

# JSON lets these through, but terminals obey the first range and editors break lines at the rest.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False).encode
_LONGEST_INT = 4000


class Written(float):
    """A number that Python would write another way."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __getnewargs__(self) -> tuple[str]:  # type: ignore[override]
        return (self.text,)

    def __repr__(self) -> str:
        return self.text


def decoder(**options: Any) -> json.JSONDecoder:
    """Data frames write a missing value as NaN, which JSON lacks: it is read as null."""
    return json.JSONDecoder(
        parse_float=_float, parse_int=_int, parse_constant=lambda _: None, **options
    )


def _float(text: str) -> float:
    return number if repr(number := float(text)) == text else Written(text)


def _int(text: str) -> float:
    return Written(text) if len(text) > _LONGEST_INT or text == "-0" else int(text)


loads = decoder().decode


def dumps(value: Any) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", _text(value))


def _text(value: Any) -> str:
    if _is_ordinary(value):
        return _encode(value)
    if isinstance(value, dict):
        pairs = (f"{_encode(str(key))}: {_text(each)}" for key, each in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_text, value)) + "]"
    return value.text if isinstance(value, Written) else "null"


def _is_ordinary(value: Any) -> bool:
    waiting = [value]
    for each in waiting:
        if (kind := type(each)) is dict:
            waiting += each.values()
        elif kind is list or kind is tuple:
            waiting += each
        elif kind is Written or (kind is float and not math.isfinite(each)):
            return False
    return True
