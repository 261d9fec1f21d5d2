"""Joins a collection, a model and an output, and tells the user how the run goes."""

import os
import stat
import sys
import time
from collections.abc import Generator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

import click
from rich.console import Console

from lown_cli.api import Model
from lown_cli.commands.flags import model_keywords
from lown_cli.commands.progress import Progress
from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.collection import STANDARD_INPUT, Collection, passed_over_note
from lown_cli.inputs.hints import choices_hint
from lown_cli.inputs.questions import prompts_of
from lown_cli.models.cpu import keep_freed_memory
from lown_cli.results.lines import to_line, unused_file_of
from lown_cli.results.output import Output, Stream, open_results
from lown_cli.results.result import (
    Outcome,
    Result,
    device_seconds,
    error_of,
    is_answer,
    question_of,
)
from lown_cli.results.sidecars import Sidecars
from lown_cli.results.summary import Summary
from lown_cli.runtime.work import Scope, work_for
from lown_cli.settings.settings import Settings
from lown_cli.terminal import printable, say

ALARMING_FAILURES = 10


def open_model(flags: dict[str, Any], **keywords: Any) -> Model:
    """`keywords` override the flags."""
    keep_freed_memory()
    model = Model(flags["model"], **model_keywords(flags) | keywords)
    say(model.placement)
    if notice := model.checkpoint.config.notice:
        say(notice)
    return model


class CommandRun:
    def __init__(self, collection: Collection, flags: dict[str, Any], stdout: TextIO) -> None:
        self._collection, self._flags, self._stdout = collection, flags, stdout
        is_standard = str(flags["out"]) in ("-", "/dev/stdout") or flags["dry_run"]
        self._out: Path | None = None if is_standard else flags["out"]
        self._scope = Scope(flags["shard"], flags["limit"], _sidecars(flags), collection.can_reread)
        self._summary = Summary()
        self._lacks_trace = False

    def start(self, options: dict[str, Any], *, captioning: bool) -> bool:
        """True if any record failed."""
        self._check_output_is_no_input()
        # A dry run needs no Ray and no GPU, so that it can be made before either is at hand.
        alone = dict.fromkeys(("workers", "ray", "device")) if self._flags["dry_run"] else {}
        with open_model(self._flags, **alone) as model:
            settings = model.settings(options, captioning=captioning)
            self._each = len(prompts_of(settings.fields))
            if self._scope.sidecars and self._each > 1:
                raise LownError("A file has one sidecar, so --sidecar takes one question.")
            first = self._collection.first
            is_steered = captioning or settings.fields.choice or settings.fields.prompt
            if first and not is_steered and (hint := choices_hint(first.fields)):
                say(hint)
            self._run(model, settings)
        return bool(self._summary.failures)

    def _run(self, model: Model, settings: Settings) -> None:
        began, config, notes = time.perf_counter(), model.checkpoint.config, []
        try:
            with self._open_output(model, settings) as output, self._progress() as progress:
                notes, records = output.notes, self._collection.records()
                work = work_for(records, settings, config, output=output, scope=self._scope)
                if self._flags["dry_run"]:
                    from lown_cli.commands.dry_run import dry_run

                    dry_run(model.checkpoint, work, output, self._summary, progress)
                else:
                    self._answer(model.run(work, trace=self._flags["trace"]), output, progress)
        except BaseException as stop:
            was_asked_to_stop = not isinstance(stop, Exception)
            if was_asked_to_stop or (self._summary.items and isinstance(stop, LownError)):
                self._report(time.perf_counter() - began, model.load_seconds, notes)
            raise
        self._report(time.perf_counter() - began, model.load_seconds, notes)

    def _answer(
        self, outcomes: Generator[Outcome, None, None], output: Output, progress: Progress
    ) -> None:
        with closing(outcomes):
            for outcome in outcomes:
                output.write(outcome)
                if outcome.is_asked:
                    self._follow_up(outcome)
                    progress.update()

    def _open_output(self, model: Model, settings: Settings) -> AbstractContextManager[Output]:
        if self._out:
            return open_results(
                self._out, model.checkpoint, settings, overwrite=self._flags["overwrite"]
            )
        render = _brief_line if self._flags["brief"] else to_line
        return nullcontext(Stream(self._stdout.buffer, "standard output", render))

    @cached_property
    def _records(self) -> int | None:
        return self._collection.estimate()

    def _progress(self) -> Progress:
        def count() -> int | None:
            records = self._records or self._scope.limit
            return records and self._scope.count(records) * self._each

        on_terminal = self._out is None and self._stdout.isatty() and not self._flags["dry_run"]
        progress = Progress(self._summary, count, results_on_terminal=on_terminal)
        if sidecars := self._scope.sidecars:
            progress.skipped = lambda: sidecars.skipped
        return progress

    def _follow_up(self, outcome: Outcome) -> None:
        """The first failure of each cause is told at once, so nobody waits days to learn of it."""
        summary, result = self._summary, outcome.result
        summary.add(outcome)
        cause, message = outcome.cause, error_of(result)
        if is_answer(result):
            self._lacks_trace |= "trace" not in result
            try:
                if self._scope.sidecars:
                    self._scope.sidecars.write(result)
            except RecordError as error:
                cause, message = error.cause, str(error)
                summary.failures[cause] += 1
        if cause and summary.failures[cause] == 1:
            say(f"Failed: {message}")
        if cause and summary.failures[cause] == summary.items == ALARMING_FAILURES:
            say(f"The first {summary.items} records all failed ({cause}). The rest probably will.")

    def _report(self, seconds: float, load_seconds: float, notes: list[str]) -> None:
        summary, scope, seconds = self._summary, self._scope, seconds - load_seconds
        if not self._flags["dry_run"]:
            Console(stderr=True).print(summary.table(seconds, load_seconds))
        notes = [passed_over_note(self._collection.passed_over), *notes, *summary.advice(seconds)]
        notes += scope.sidecars.notes() if scope.sidecars else []
        if self._flags["trace"] and self._lacks_trace:
            notes.append("Some reused answers have no trace. --overwrite decodes them again.")
        if scope.limit:
            notes += summary.forecast(self._records and self._records * self._each, seconds)
        for note in filter(None, notes):
            say(note)

    def _check_output_is_no_input(self) -> None:
        for source in self._collection.paths:
            is_standard = source == STANDARD_INPUT
            for out in [self._out, unused_file_of(self._out)] if self._out else [None]:
                with suppress(OSError):
                    read = os.stat(sys.stdin.fileno() if is_standard else source)
                    written = os.stat(out or self._stdout.fileno())
                    if stat.S_ISREG(read.st_mode) and os.path.samestat(read, written):
                        name = "standard input" if is_standard else source
                        raise LownError(f"The output is the input itself ({name}).")


def _sidecars(flags: dict[str, Any]) -> Sidecars | None:
    before, after, suffix = (flags[f"sidecar_{name}"] for name in ("before", "after", "suffix"))
    if flags["sidecar"] or suffix is not None:
        return Sidecars(
            before, after, ".txt" if suffix is None else suffix, replace=flags["sidecar_replace"]
        )
    if before or after or flags["sidecar_replace"]:
        raise click.UsageError("The --sidecar-... options need --sidecar.")
    return None


def _brief_line(result: Result) -> bytes:
    if is_answer(result):
        line = (
            f"{result['id']}  {result['full_passes']:2} FULL "
            f"{result['text_only_passes']:2} TEXT-ONLY "
            f"{device_seconds(result):6.3f} s  {question_of(result)} -> {result['answer']}"
        )
    else:
        line = f"{result['id']}  FAILED  {error_of(result)}"
    return printable(line).encode() + b"\n"
