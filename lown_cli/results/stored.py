"""An index of the answers in an existing results file: a few numbers for each."""

import filecmp
import json
import os
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from lown_cli.errors import LownError
from lown_cli.inputs.tasks import Task
from lown_cli.results.result import Result, Reused, from_line, is_torn
from lown_cli.settings.settings import Settings

_END = -1


class StoredAnswers:
    def __init__(self) -> None:
        # Where each stored answer's line starts, and its length.
        self.offsets, self.lengths = array("q"), array("q")
        self.whole_bytes = 0  # up to a torn last line
        self._hashes = array("q")
        self._is_taken = bytearray()
        # Equal records form a chain in file order, from which each is taken once.
        self._first: dict[int, int] = {}
        self._next = array("q")

    def scan(self, file: BinaryIO, path: Path, settings: Settings) -> None:
        """Raises if the file holds anything but results of these settings."""
        for number, line in enumerate(file, 1):
            if is_torn(line):
                break
            if line.strip():
                result = from_line(line, f"Line {number} of {path}")
                _check_settings(result, settings, path)
                if "error" not in result:
                    self.offsets.append(self.whole_bytes)
                    self.lengths.append(len(line))
                    self._hashes.append(hash(_identity(result["input"], result.get("media", []))))
            self.whole_bytes += len(line)
        self._is_taken = bytearray(len(self.offsets))
        self._next = array("q", [_END]) * len(self.offsets)
        for place in reversed(range(len(self.offsets))):
            self._next[place] = self._first.get(self._hashes[place], _END)
            self._first[self._hashes[place]] = place

    def take(self, task: Task, descriptor: int) -> Reused | None:
        if not self._first:
            return None
        identity = _identity(task.entry.record, task.media)
        previous, place = _END, self._first.get(hash(identity), _END)
        while place != _END:
            result = Reused(
                json.loads(os.pread(descriptor, self.lengths[place], self.offsets[place]))
            )
            if _identity(result["input"], result["media"]) == identity and all(
                map(_is_same_file, result["media"], task.media)
            ):
                if previous == _END:
                    self._first[hash(identity)] = self._next[place]
                else:
                    self._next[previous] = self._next[place]
                self._is_taken[place] = True
                # A record with no id of its own is named by its line, which may have moved.
                result.place, result.is_renumbered = place, result["id"] != task.id
                result["id"] = task.id
                return result
            previous, place = place, self._next[place]
        return None

    def not_taken(self) -> Iterator[int]:
        return (place for place, is_taken in enumerate(self._is_taken) if not is_taken)


def _identity(record: Any, media: list[dict[str, Any]]) -> str:
    return json.dumps([record, [file["bytes"] for file in media]], sort_keys=True)


def _is_same_file(stored: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """A collection may have moved, but another one with the same names and sizes is not it."""
    if stored["path"] == wanted["path"] or not os.path.isfile(stored["path"]):
        return True
    try:
        return filecmp.cmp(stored["path"], wanted["path"], shallow=False)
    except OSError:
        return False


def _check_settings(result: Result, settings: Settings, path: Path) -> None:
    stored = result["settings"]
    own = result["input"].get("lown") if isinstance(result["input"], dict) else None
    budget = ("length", "steps", "block_length", "shift", "frames") if own else ()
    wanted = {
        name: stored[name] if name in budget else settings.as_json.get(name) for name in stored
    }
    if stored == wanted:
        return
    names = [name for name in {**wanted, **stored} if stored.get(name) != wanted.get(name)]
    # The revision identifies the weights, so a model folder may move.
    if names not in ([], ["model"]):
        differences = "; ".join(
            f"{name} is {json.dumps(stored.get(name))} there, {json.dumps(wanted.get(name))} here"
            for name in names
        )
        raise LownError(f"{path} holds results of other settings: {differences}.")
