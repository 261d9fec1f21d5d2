"""A rule that a user wrote: loading it, and turning its mistakes into clear errors."""

import hashlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from lown_cli.decoding.passes import Decoder, Pass
from lown_cli.decoding.rule import Rule
from lown_cli.decoding.slots import MOST_IDLE_STEPS, Slots, StuckError
from lown_cli.errors import LownError, RecordError


@dataclass(frozen=True)
class OwnRule(Rule):
    meets_quota = False
    name: str  # type: ignore[misc]
    function: Callable[[Slots], Decoder]
    source: bytes

    @property
    def settings(self) -> dict[str, Any]:
        return {"decoder_source": hashlib.sha256(self.source).hexdigest()}

    def decode(self, slots: Slots) -> Decoder:
        try:
            yield from _watched(self.function(slots), slots)
        except StuckError:
            problem = f"stopped making progress: it filled no slot in {MOST_IDLE_STEPS} steps"
            raise RecordError("rule failed", f"The rule {self.name} {problem}.") from None
        except (Exception, SystemExit) as error:
            message = f"The rule {self.name} failed: {_described(error)}"
            raise RecordError("rule failed", message) from None


def _watched(decoder: Decoder, slots: Slots) -> Decoder:
    if not isinstance(decoder, Generator):
        raise TypeError("it must be a generator, which yields the passes that it wants")
    replies: Any = None
    filled = idle = 0
    while True:
        try:
            passes = decoder.send(replies)
        except StopIteration:
            break
        idle, filled = (idle + 1 if len(slots.confidence) == filled else 0), len(slots.confidence)
        if idle > MOST_IDLE_STEPS:
            raise StuckError
        _check(passes, slots)
        replies = yield tuple(passes)
    if not slots.is_complete:
        raise ValueError("it returned while slots were still open")


def _check(passes: Any, slots: Slots) -> None:
    """A malformed pass would break the round for every item that shares it."""
    if not isinstance(passes, tuple | list) or {type(each) for each in passes} != {Pass}:
        raise TypeError("it must yield a tuple of passes, such as (step.request(full=True),)")
    if len({bool(request.full) for request in passes}) < len(passes):
        raise ValueError("it may yield one FULL and one TEXT-ONLY pass at a time")
    known = {slots.mask, *slots.tokens}
    for request in passes:
        predictable = set(range(max(0, request.block_start), len(slots.tokens)))
        if not (
            len(request.tokens) == len(slots.tokens)
            and known.issuperset(request.tokens)
            and set() < set(request.slots) <= predictable
        ):
            raise ValueError("its passes must come from step.request()")


def _described(error: BaseException) -> str:
    ours = str(Path(__file__).parents[1]) + os.sep
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error!s:.500}{place}."


def own_rule(given: str | Callable[[Slots], Decoder]) -> OwnRule:
    """From FILE.py:NAME, MODULE:NAME or the function itself."""
    if callable(given):
        return OwnRule(f"python:{getattr(given, '__name__', 'rule')}", given, _source_of(given))
    place, _, name = given.rpartition(":")
    try:
        if place.endswith(".py"):
            path = Path(place).expanduser().absolute()
            place, source = path.name, path.read_bytes()
            module = _run_file(path, source)
        else:
            module = _import(place)
            source = _source_of(module)
    except OSError as error:
        raise LownError(f"Cannot load the rule {given}: {error.strerror}.") from error
    except (Exception, SystemExit) as error:
        raise LownError(f"Cannot load the rule {given}: {_described(error)}") from error
    if not callable(function := getattr(module, name, None)):
        raise LownError(f"Cannot load the rule {given}: {place} has no function {name!r}.")
    if (home := inspect.getmodule(function)) not in (None, module):
        source += _source_of(home)
    return OwnRule(f"{place}:{name}", function, source)


@cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    loader = SourceFileLoader("lown_own_rule", str(path))
    module = module_from_spec(ModuleSpec(loader.name, loader))
    module.__file__ = str(path)
    # Listed only while it runs, as dataclasses need. Unlisted, it travels whole to Ray's workers.
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        del sys.modules[module.__name__]
    return module


def _import(name: str) -> ModuleType:
    sys.path.append(os.getcwd())
    try:
        return import_module(name)
    finally:
        sys.path.pop()


def _source_of(code: Any) -> bytes:
    try:
        return inspect.getsource(code).encode()
    except (OSError, TypeError):  # Typed at a prompt, or compiled.
        body = getattr(code, "__code__", None)
        return repr((body.co_code, body.co_consts) if body else code).encode()
