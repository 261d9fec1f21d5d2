"""NAME.jsonl, which ends up holding its input's results, and NAME.unused.jsonl beside it.

New results are appended. At the end, answers that the input no longer asks for are appended to
the unused file, and only then does one rename put NAME.jsonl in order. Last, answers that came
back from the unused file leave it. So a kill can leave an answer in both files, never in neither.
"""

import os
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import BinaryIO, cast

from lown_cli.errors import LownError
from lown_cli.inputs.tasks import Task
from lown_cli.results.files import draft_of, replacing, writing
from lown_cli.results.identity import Sight, turns_of
from lown_cli.results.journal import Journal
from lown_cli.results.lines import from_line, to_line, unused_file_of
from lown_cli.results.lock import Lock
from lown_cli.results.result import Answer, Outcome, is_answer
from lown_cli.results.stored import FREE, LENT, StoredAnswers

_DAMAGED = (KeyError, TypeError, ValueError, AttributeError, IndexError)


class ResultsFile:
    def __init__(self, journal: Journal, sight: Sight, lock: Lock, overwrite: bool) -> None:
        self._main, self._sight, self._lock, self._overwrite = journal, sight, lock, overwrite
        self._unused_path = unused_file_of(journal.path)
        self._stored, self._open_files = StoredAnswers(sight), ExitStack()
        self._from_main = 0  # the first so many stored answers were found in NAME.jsonl
        self._has_unused = self._keeps_unclaimed = False
        self._awaits_first_answer = overwrite
        self._answered_anew: set[int] = set()
        # For each line of the finished file: where it is now, and any answer that is only lent.
        self._journals: list[Journal] = []
        self._offsets, self._lengths, self._lent = array("q"), array("q"), array("q")
        self.notes: list[str] = []

    def scan(self) -> None:
        """Raises if either file holds anything but results, or NAME.jsonl has other settings."""
        self._has_unused = self._unused_path.is_file()
        marks = set()
        for answer in self._scan(self._main):
            self._from_main += 1
            if self._has_unused:
                marks.add(_mark(answer))
        if self._has_unused:
            for _ in self._scan(self._unused, marks):
                pass

    @property
    def has_unclaimed_answers(self) -> bool:
        return not self._overwrite and self._stored.free > 0

    def keep_unclaimed_answers(self) -> None:
        self._keeps_unclaimed = not self._overwrite

    def serve(self, task: Task, *, is_asked: bool) -> Outcome | Task:
        return task if self._overwrite else self._stored.serve(task, is_asked=is_asked)

    def write(self, outcome: Outcome) -> None:
        result, place, stored = outcome.result, outcome.stored, self._stored
        lent = -1 if outcome.is_asked or place is None else place
        if place is not None and outcome.is_unchanged:
            self._add(stored.journals[place], stored.offsets[place], stored.lengths[place], lent)
            return
        if self._overwrite and is_answer(result):
            if self._from_main:
                self._answered_anew.update(_subject(result, key) for key in ("sha256", "path"))
            if self._awaits_first_answer:
                self._set_aside(list(range(self._from_main)))
                self._main.clear()
                self._awaits_first_answer = False
        is_paid_for = place is None and not self._awaits_first_answer
        journal, line = self._main if is_paid_for else self._scratch, to_line(result)
        self._add(journal, journal.append(line), len(line), lent)

    def finish(self) -> None:
        stored, path = self._stored, self._main.path
        if self._awaits_first_answer and self._from_main:
            self.notes.append(f"Nothing new was answered, so {path} is left as it was.")
            return
        left = [place for place in range(self._from_main) if stored.states[place] == FREE]
        if self._keeps_unclaimed:
            for place in left:
                self._add(self._main, stored.offsets[place], stored.lengths[place], -1)
            left = []
        elif not self._overwrite:
            self._set_aside(left)
        with writing(path):
            self._put_in_order()
        if self._overwrite:
            left = [each for each in left if not self._is_answered_anew(stored.answer(each))]
        with writing(self._unused_path):
            self._tidy_unused(left)
        if left:
            self.notes.append(
                f"Moved {len(left):,} stored answers that this run does not ask for to "
                f"{self._unused_path}. Later runs can still reuse them."
            )

    def close(self) -> None:
        self._open_files.close()

    def _scan(self, journal: Journal, repeats: set[int] | None = None) -> Iterator[Answer]:
        is_main = journal is self._main
        for number, offset, line in journal.lines():
            origin = f"Line {number} of {journal.path}"
            try:
                if not is_answer(result := from_line(line, origin)):
                    continue
                if is_main and not self._overwrite:
                    self._sight.check(result, journal.path)
                if repeats and _mark(result) in repeats:  # A killed run left it in both files.
                    continue
                self._stored.add(result, journal, offset, len(line))
            except (LownError, *_DAMAGED) as error:
                if is_main and self._overwrite and offset:
                    continue
                problem = error if isinstance(error, LownError) else f"{origin} is damaged."
                can_overwrite = is_main and (offset or "other settings" in str(problem))
                advice = "Give another --out" + ", or --overwrite" * bool(can_overwrite)
                raise LownError(f"{problem} It is left as it is. {advice}.") from error
            yield result

    @cached_property
    def _unused(self) -> Journal:
        mode, self._has_unused = os.fstat(self._main.file.fileno()).st_mode & 0o777, True
        with writing(self._unused_path):
            file = open(  # noqa: SIM115
                self._unused_path, "a+b", 0, opener=lambda name, flags: os.open(name, flags, mode)
            )
        return Journal(self._open_files.enter_context(file), self._unused_path)

    @cached_property
    def _scratch(self) -> Journal:
        """For lines that need not outlive a kill, since they cost nothing to make again."""
        with writing(self._main.path):
            file = tempfile.TemporaryFile("a+b", 0, dir=self._main.path.parent)  # noqa: SIM115
        return Journal(cast(BinaryIO, self._open_files.enter_context(file)), self._main.path)

    def _add(self, journal: Journal, offset: int, length: int, lent: int) -> None:
        self._journals.append(journal)
        self._offsets.append(offset)
        self._lengths.append(length)
        self._lent.append(lent)

    def _is_answered_anew(self, old: Answer) -> bool:
        has_digests = all("sha256" in each for each in old["media"])
        return _subject(old, "sha256" if has_digests else "path") in self._answered_anew

    def _set_aside(self, places: list[int]) -> None:
        stored = self._stored
        for place in places:
            line = stored.line(place)
            stored.offsets[place], stored.lengths[place] = self._unused.append(line), len(line)
            stored.journals[place] = self._unused
        if places:
            self._unused.sync()

    def _put_in_order(self) -> None:
        def lines() -> Iterator[tuple[Journal, int, int]]:
            rows = zip(self._journals, self._offsets, self._lengths, self._lent, strict=True)
            # An answer that was lent, and then claimed by its own record, stands only there.
            return (row[:3] for row in rows if row[3] < 0 or self._stored.states[row[3]] == LENT)

        draft_of(self._main.path).unlink(missing_ok=True)
        end = 0
        for journal, offset, length in lines():
            if journal is not self._main or offset != end:
                break
            end += length
        else:
            if end == self._main.end():
                self._main.sync()
                return
        with replacing(self._main.path) as ordered:
            self._lock.hold(ordered)
            for journal, offset, length in lines():
                ordered.write(journal.read(offset, length))

    def _tidy_unused(self, moved: list[int]) -> None:
        """Keeps the answers that were there and are still not asked for, and those just `moved`."""
        stored = self._stored
        if not self._has_unused:
            return
        older = range(self._from_main, len(stored.states))
        kept = [*(place for place in older if stored.states[place] == FREE), *moved]
        draft_of(self._unused_path).unlink(missing_ok=True)
        if not kept:
            self._unused_path.unlink()
        elif sum(stored.lengths[place] for place in kept) != self._unused.end():
            with replacing(self._unused_path) as file:
                file.writelines(map(stored.line, kept))


def _mark(answer: Answer) -> int:
    """Tells one computed answer from any other, whatever id and paths it has since been given."""
    digests = [each.get("sha256") for each in answer["media"]]
    return hash(repr((turns_of(answer), digests, answer["answer"], answer.get("seconds"))))


def _subject(answer: Answer, key: str) -> int:
    """Its question, with its media as known by `key`."""
    return hash((turns_of(answer), *(each.get(key) for each in answer["media"])))
