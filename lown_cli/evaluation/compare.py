"""Runs several settings on the same records, with one model in memory at a time."""

import gc
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lown_cli.api import Model
from lown_cli.errors import LownError
from lown_cli.evaluation.folder import Folder
from lown_cli.evaluation.measures import Measures, average, contrast
from lown_cli.evaluation.methods import (
    BASELINE,
    LOWN,
    Method,
    answer_options_of,
    eight_bit_of,
    label,
    with_task,
)
from lown_cli.evaluation.scoring import Scorer
from lown_cli.evaluation.subjects import Subject
from lown_cli.evaluation.verdict import Candidate
from lown_cli.inputs.collection import passed_over_note
from lown_cli.inputs.tasks import Task
from lown_cli.limits import ANSWER_LENGTH
from lown_cli.results.lines import read_results
from lown_cli.results.output import open_results
from lown_cli.results.result import Outcome, Result, error_of, is_answer
from lown_cli.runtime.work import Scope, work_for
from lown_cli.settings.settings import Settings
from lown_cli.terminal import say

WARM_UP_RECORDS = 2


@dataclass
class Comparison:
    # Takes `Model`'s keywords. The weights are loaded only when a record needs them.
    open_model: Callable[..., Model]
    subjects: Sequence[Subject]
    task: Method
    scorer: Scorer
    out: Path
    limit: int | None
    overwrite: bool

    def __post_init__(self) -> None:
        self._measured: dict[Path, Measures] = {}
        self._eight_bit, self._is_warm = eight_bit_of(BASELINE), False
        self.model = self.open_model(**self._eight_bit)
        self._captioned = {
            each for each in self.subjects if each.collection.needs_captions(self.task)
        }

    def close(self) -> None:
        self.model.close()

    def run(
        self, methods: Sequence[Method], rivals: Sequence[Sequence[Method]]
    ) -> tuple[dict[str, Any], list[Candidate]]:
        """The tables, and the settings that were the same on every input, the baseline first."""
        sweeps = [
            [method] for method in {label(each): each for each in [BASELINE, *methods]}.values()
        ]
        plain, sweeps = len(sweeps), [*sweeps, *map(list, rivals)]
        self._prepare([method for sweep in sweeps for method in sweep])
        completed = {
            subject: [[self._completed(subject, method) for method in sweep] for sweep in sweeps]
            for subject in self.subjects
        }
        wanted = [(subject, LOWN) for subject in self.subjects if rivals]
        wanted += [(each, m) for each in self.subjects for sweep in completed[each] for m in sweep]
        # Each form of the weights is loaded once.
        for subject, method in sorted(wanted, key=lambda pair: [*eight_bit_of(pair[1]).values()]):
            self._measure(subject, method)
        tables = [
            [(sweep[0], self._row(subject, sweep[0])) for sweep in completed[subject][:plain]]
            + [self._rival(subject, sweep) for sweep in completed[subject][plain:]]
            for subject in self.subjects
        ]
        averages, candidates = [], []
        for place, (sweep, *cells) in enumerate(zip(sweeps, *tables, strict=True)):
            chosen, rows = zip(*cells, strict=True)
            name = label(sweep[0]) if place < plain else f"{sweep[0]['decoder']} (rival)"
            averages.append({"setting": name, **average(list(rows))})
            if all(method == chosen[0] for method in chosen):
                candidates.append(Candidate(chosen[0], rows))
        results = [row for table in tables for _, row in table]
        model = self.model.checkpoint.name
        return {"model": model, "results": results, "averages": averages}, candidates

    def _prepare(self, methods: Sequence[Method]) -> None:
        """A setting that cannot run is refused before any other has been paid for."""
        for subject in self.subjects:
            for method in methods:
                self._settings(subject, method)
        self._folder, config = Folder(self.out, self.scorer), self.model.checkpoint.config
        self._names = {
            each: self._folder.claim(
                each.place, each.first_media(self._settings(each, BASELINE), config)
            )
            for each in self.subjects
        }

    def _completed(self, subject: Subject, method: Method) -> Method:
        """`random` gets the `rate` at which it looks as often as LOWN."""
        if method["decoder"] != "random" or "rate" in method:
            return method
        steps, looks = self._later_steps(subject, BASELINE), self._later_steps(subject, LOWN, True)
        return method | {"rate": round(min(1.0, looks / steps), 3) if steps else 1.0}

    def _later_steps(self, subject: Subject, method: Method, only_full: bool = False) -> int:
        """Those after each block's first, which always looks."""
        asked, total = len(self._measure(subject, method).items), 0
        for _, result in zip(range(asked), read_results(self._file(subject, method)), strict=False):
            if is_answer(result):
                trace, size = result["trace"], result["settings"]["block_length"] or ANSWER_LENGTH
                blocks = {slot // size for step in trace for slot in step["positions"][:1]}
                total += max(0, (result["full_passes"] if only_full else len(trace)) - len(blocks))
        return total

    def _rival(self, subject: Subject, sweep: Sequence[Method]) -> tuple[Method, dict[str, Any]]:
        """Its cheapest setting that uses at least LOWN's FLOPs; failing that, its dearest."""

        def flops(method: Method) -> int:
            return sum(item.flops for item in self._measure(subject, method).items)

        enough = [method for method in sweep if flops(method) >= flops(LOWN)]
        chosen = min(enough, key=flops) if enough else max(sweep, key=flops)
        remark = "rival" if enough else "rival, below LOWN's FLOPs"
        return chosen, self._row(subject, chosen) | {"setting": f"{label(chosen)} ({remark})"}

    def _row(self, subject: Subject, method: Method) -> dict[str, Any]:
        run, baseline = self._measure(subject, method), self._measure(subject, BASELINE)
        if len(run.items) != len(baseline.items):
            raise LownError(f"{subject} changed during the comparison. Run it again.")
        return {
            "input": str(subject),
            "setting": label(method),
            **contrast(run, baseline.items),
            "file": str(self._file(subject, method)),
        }

    def _settings(self, subject: Subject, method: Method) -> Settings:
        options = with_task(answer_options_of(method), self.task)
        settings = self.model.settings(options, captioning=subject in self._captioned)
        return replace(settings, **eight_bit_of(method))

    def _file(self, subject: Subject, method: Method) -> Path:
        return self._folder.file(self._names[subject], method, self._settings(subject, method))

    def _measure(self, subject: Subject, method: Method) -> Measures:
        path = self._file(subject, method)
        if path not in self._measured:
            self._switch_to(eight_bit_of(method))
            self._folder.note(self._names[subject], path, method, self._file(subject, BASELINE))
            with closing(self._results(subject, self._settings(subject, method), path)) as results:
                shown = tqdm(results, label(method), unit="item", leave=False, disable=None)
                self._measured[path] = run = Measures.of(shown, self.scorer)
            if method == BASELINE:
                _review(subject, run)
        return self._measured[path]

    def _switch_to(self, eight_bit: Method) -> None:
        if eight_bit != self._eight_bit:
            self.model.close()
            gc.collect()
            self.model = self.open_model(**eight_bit)
            self._eight_bit, self._is_warm = eight_bit, False

    def _results(
        self, subject: Subject, settings: Settings, path: Path
    ) -> Generator[Result, None, None]:
        model, config, has_failed = self.model, self.model.checkpoint.config, False

        def warmed(work: Iterator[Task | Outcome]) -> Iterator[Task | Outcome]:
            for piece in work:
                # Until the model is loaded, this runs in the thread that drives the engine.
                if isinstance(piece, Task) and not self._is_warm:
                    self._is_warm, first = True, Scope(limit=WARM_UP_RECORDS)
                    list(model.run(work_for(subject.records(), settings, config, scope=first)))
                yield piece

        with open_results(path, model.checkpoint, settings, overwrite=self.overwrite) as output:
            scope = Scope(limit=self.limit)
            records = subject.collection.records()
            work = work_for(records, settings, config, output=output, scope=scope)
            with closing(model.run(warmed(work), trace=True)) as outcomes:
                for outcome in outcomes:
                    output.write(outcome)
                    if (error := error_of(outcome.result)) and not has_failed:
                        has_failed = True
                        say(f"Failed: {error}")
                    if outcome.is_asked:
                        yield outcome.result


def _review(subject: Subject, baseline: Measures) -> None:
    if all(item.text is None for item in baseline.items):
        raise LownError(f"No record of {subject} was answered, so there is nothing to compare.")
    for note in filter(None, (passed_over_note(subject.collection.passed_over), baseline.note)):
        say(note)
