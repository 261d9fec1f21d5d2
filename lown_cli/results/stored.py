"""The answers that earlier runs stored, and which task each of them can serve."""

import os
from array import array
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from lown_cli.errors import RecordError
from lown_cli.inputs.tasks import Task
from lown_cli.media.source import Source
from lown_cli.results.identity import Sight, Turns, turns_of
from lown_cli.results.journal import Journal
from lown_cli.results.lines import from_line
from lown_cli.results.lookup import Lookup
from lown_cli.results.result import (
    Answer,
    Outcome,
    cost_of_try,
    describe,
    is_clip,
    is_cut_off,
    wording,
)
from lown_cli.settings.resolve import longer

# LENT: to a record that this run only carries along. One that it is asked for can still claim it.
FREE, LENT, TAKEN = range(3)


class StoredAnswers:
    """Holds a few numbers for each answer. Its line stays in the file."""

    def __init__(self, sight: Sight) -> None:
        self._sight = sight
        self.journals: list[Journal] = []
        self.offsets, self.lengths = array("q"), array("q")
        self.states = bytearray()
        self.free = 0
        self._by_content, self._by_content_and_id, self._by_name = Lookup(), Lookup(), Lookup()
        # A file with a known stamp needs no reading, and nor does one of a size that none had.
        self._by_stamp, self._sizes, self._digests = Lookup(), Lookup(), bytearray()

    def add(self, answer: Answer, journal: Journal, offset: int, length: int) -> None:
        place, media = len(self.states), answer["media"]
        self.journals.append(journal)
        self.offsets.append(offset)
        self.lengths.append(length)
        self.states.append(FREE)
        self.free += 1
        tries = answer.get("shorter_tries", [])
        asked = self._asked(turns_of(answer), answer["settings"], is_clip(answer), tries)
        if not all("sha256" in each for each in media):
            paths, sizes = [each["path"] for each in media], [each["bytes"] for each in media]
            for name in _names(asked, answer["input"], paths, sizes):
                self._by_name.add(name, place)
            return
        content = asked, tuple(each["sha256"] for each in media)
        self._by_content.add(content, place)
        self._by_content_and_id.add((content, repr(answer["id"])), place)
        for each in media:
            self._sizes.add(each["bytes"] or 0, 0)
            if "stamp" in each:
                self._by_stamp.add((each["path"], each["stamp"]), len(self._digests))
                self._digests += bytes.fromhex(each["sha256"])

    def line(self, place: int) -> bytes:
        return self.journals[place].read(self.offsets[place], self.lengths[place])

    def answer(self, place: int) -> Answer:
        return cast(Answer, from_line(self.line(place), "A stored line"))

    def serve(self, task: Task, *, is_asked: bool) -> Outcome | Task:
        """A stored answer, or else the task. If a shorter try is stored, it starts from there."""
        if not self.states:
            return task
        try:
            digests = self._digests_of(task.sources)
            best: tuple[Task, int] | None = None
            for each in _tries(task):
                place = self._find(each, digests, is_asked)
                if place is not None:
                    best = each, place
                    if not each.settings.max_length or not is_cut_off(self.answer(place)):
                        break
            if best is None:
                return task
            (task, place), answer = best, self.answer(best[1])
            if is_asked and is_cut_off(answer) and (settings := longer(task.settings)):
                tries = [*answer.get("shorter_tries", []), cost_of_try(answer)]
                return replace(task, settings=settings, shorter_tries=tries)
            digests = digests or tuple(source.sha256 for source in task.sources)
        except RecordError:  # Its media cannot be read, which the run will say.
            return task
        was_free = self.states[place] == FREE
        self.free -= was_free
        self.states[place] = TAKEN if is_asked else LENT
        renewed = _renewed(answer, task, digests)
        is_unchanged = renewed == answer and _repr_of_users(renewed) == _repr_of_users(answer)
        return Outcome(renewed, stored=place, is_unchanged=is_unchanged, is_asked=is_asked)

    def _asked(self, turns: Turns, settings: Any, is_clip: bool, tries: list[Any]) -> Hashable:
        return turns, self._sight.key(settings, is_clip), tuple(each["length"] for each in tries)

    def _digests_of(self, sources: list[Source]) -> tuple[str, ...]:
        """Empty if one of them cannot be among those stored."""
        digests = []
        for source in sources:
            at = self._by_stamp.first((source.name, source.stamp))
            if at is not None:
                digests.append(self._digests[at : at + 32].hex())
            elif self._sizes.first(source.size or 0) is None:
                return ()
            else:
                digests.append(source.sha256)
        return tuple(digests)

    def _find(self, task: Task, digests: tuple[str, ...], is_asked: bool) -> int | None:
        turns = tuple((turn.role, turn.pieces) for turn in task.turns)
        asked = self._asked(turns, task.settings.as_json, task.is_clip, task.shorter_tries)
        content, accepts = (asked, digests), self._is_untaken if is_asked else self._is_free
        place = self._by_content_and_id.first((content, repr(task.id)), accepts)
        if place is None:
            place = self._by_content.first(content, accepts)
        if place is None and self._by_name:
            place = self._find_by_name(task, asked)
        if place is None and is_asked:  # Equal records share one answer.
            place = self._by_content.first(content)
        return place

    def _find_by_name(self, task: Task, asked: Hashable) -> int | None:
        """Release 0.1.0 knew a file by its name and size alone."""
        paths = [source.name if source.file else None for source in task.sources]
        for name in _names(asked, task.input, paths, [source.size for source in task.sources]):
            if (place := self._by_name.first(name, self._is_free)) is not None:
                stored = [str(each["path"]) for each in self.answer(place)["media"]]
                if all(map(_may_be_same, stored, task.sources)):
                    return place
        return None

    def _is_free(self, place: int) -> bool:
        return self.states[place] == FREE

    def _is_untaken(self, place: int) -> bool:
        return self.states[place] != TAKEN


def _tries(task: Task) -> Iterator[Task]:
    """The task at each length that --max-length allows."""
    yield task
    while settings := longer(task.settings):
        tries = [*task.shorter_tries, {"length": task.settings.length}]
        yield (task := replace(task, settings=settings, shorter_tries=tries))


def _names(asked: Hashable, record: Any, paths: list[Any], sizes: list[Any]) -> list[Hashable]:
    """Its files by their whole paths, and, in case they have moved, as the record names them."""
    named = repr(record.get("image") or record.get("video"))
    return [(asked, tuple(paths), tuple(sizes)), (asked, named, tuple(sizes))]


def _may_be_same(stored: str, source: Source) -> bool:
    """A collection may have moved, but another one with the same names and sizes is not it."""
    if stored == str(source.path) or not os.path.isfile(stored):
        return True
    with suppress(RecordError):
        return Source(Path(stored)).sha256 == source.sha256
    return False


def _renewed(answer: Answer, task: Task, digests: tuple[str, ...]) -> Answer:
    """With the id, record, wording and paths that the task has now."""
    media = [
        {
            **describe(source, digest),
            **{key: old[key] for key in ("reader", "frames") if key in old},
        }
        for source, digest, old in zip(task.sources, digests, answer["media"], strict=True)
    ]
    now = {"id": task.id, "media": media, "settings": task.settings.as_json, "input": task.input}
    kept = {key: value for key, value in answer.items() if key != "turns"}
    return cast(Answer, kept | wording(task) | now)


def _repr_of_users(answer: Answer) -> str:
    """Python holds 1, 1.0 and true to be equal, but they are written differently."""
    return repr((answer["id"], answer["input"]))
