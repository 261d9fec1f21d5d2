"""How an option is declared: once, as a field of a frozen dataclass beside the code that uses it.

Flags, help, API keywords and their checks are all derived from these declarations.
"""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, get_args, get_origin

from lown_cli.errors import LownError


@dataclass(frozen=True)
class Option:
    kind: type  # bool, int, float, str, or tuple for a text that may be repeated
    help: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()
    low: float = 1
    high: float = 1_000_000
    metavar: str | None = None
    # Its heading in --help.
    group: str = ""
    # It says what is asked, not how that is decoded, so `lown compare` gives it to its baseline.
    of_task: bool = False
    # A record may set it, under its "lown" key.
    per_record: bool = False

    def check(self, name: str, value: Any) -> Any:
        """The value in its plain form. `name` is how the user spelt the option."""
        if self.kind in (int, float):
            if (number := self._number(value)) is not None:
                return number
            kind = "a whole number" if self.kind is int else "a number"
            wanted = f"{kind} from {self.low:g} to {self.high:,}"
        elif self.kind is bool:
            # Settings that are typed as words, as in "lown int8=true", arrive as text.
            if (word := str(value).lower()) in ("true", "false"):
                return word == "true"
            wanted = "true or false"
        elif self.choices:
            if value in self.choices:
                return value
            wanted = "one of " + ", ".join(self.choices)
        else:
            texts = value if self.kind is tuple and isinstance(value, list | tuple) else [value]
            if all(isinstance(text, str) and text and is_unicode(text) for text in texts):
                return tuple(texts) if self.kind is tuple else value
            wanted = "UTF-8 text that is not empty"
        raise LownError(f"{name} must be {wanted}, not {value!r:.60}.")

    def _number(self, value: Any) -> float | None:
        # Spreadsheets and data frames write 16 as 16.0 or "16".
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            return None
        is_valid = self.low <= number <= self.high and self.kind(number) == number
        return self.kind(number) if is_valid and type(value) is not bool else None


def option(default: Any, help: str, **details: Any) -> Any:
    """Declares a dataclass field as an option. `details` are the other fields of `Option`."""
    return field(default=default, metadata={"help": help, "default": default, **details})


def options_of(declared: type) -> dict[str, Option]:
    return {
        each.name: Option(**{"kind": _kind(each.type), **each.metadata})
        for each in fields(declared)
        if each.metadata
    }


def _kind(annotation: Any) -> Any:
    if get_origin(annotation) is tuple:
        return tuple
    return _kind(get_args(annotation)[0]) if get_args(annotation) else annotation


def build[Declared](declared: type[Declared], given: Mapping[str, Any]) -> Declared:
    """An instance made of those `given` values that are its options, each one checked."""
    own = options_of(declared)
    return declared(
        **{
            name: own[name].check(flag(name), value)
            for name, value in given.items()
            if name in own and is_set(value)
        }
    )


@dataclass(frozen=True)
class Method:
    """A decoding rule, a cache or a pruner. Its docstring's first line is its help."""

    name: ClassVar[str]
    # Further settings that `lown compare --all` runs, such as "lown cache=fast-dllm factor=1".
    also_compared: ClassVar[tuple[str, ...]] = ()

    @property
    def settings(self) -> dict[str, Any]:
        """What results record of it, besides its name."""
        values = {name: getattr(self, name) for name in options_of(type(self))}
        return {name: value for name, value in values.items() if value is not None}


def is_set(value: Any) -> bool:
    return value is not None and not (isinstance(value, list | tuple) and not value)


def is_unicode(text: str) -> bool:
    """False for half a surrogate pair, which is how Python holds bytes that are not UTF-8."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name.lower()[:50], list(known), n=1, cutoff=0.7)
    return f" Did you mean {close[0]!r}?" if close else ""


def refuse_unknown(given: Iterable[str], known: Mapping[str, Any]) -> None:
    for name in given:
        if name not in known:
            raise LownError(f"There is no option {name!r}.{suggest(name, known)}")
