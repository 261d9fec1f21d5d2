"""Runs several settings on the same records, with one loaded model."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from lown_cli.api import Model
from lown_cli.errors import LownError
from lown_cli.evaluation.measures import Measures, average, contrast, matching_rate
from lown_cli.evaluation.methods import Method, label, with_task
from lown_cli.evaluation.scoring import Scorer
from lown_cli.inputs.collection import Collection
from lown_cli.inputs.tasks import Task
from lown_cli.results.output import open_results
from lown_cli.results.result import Outcome, Result, error_of
from lown_cli.runtime.work import Scope, work_for
from lown_cli.settings.settings import Settings
from lown_cli.terminal import say

BASELINE: Method = {"decoder": "baseline"}
LOWN: Method = {"decoder": "lown"}
WARM_UP_RECORDS = 2


@dataclass
class Comparison:
    model: Model
    task: Method
    scorer: Scorer
    folder: Path
    media_root: Path | None
    overwrite: bool

    def __post_init__(self) -> None:
        self._measured: dict[Path, Measures] = {}
        self._is_warm = False

    def run(
        self, inputs: Sequence[Path], methods: Sequence[Method], rivals: Sequence[Sequence[Method]]
    ) -> dict[str, Any]:
        methods = [BASELINE, *(method for method in methods if method != BASELINE)]
        # A setting that cannot run is refused before any other has been paid for.
        for method in [*methods, *(method for sweep in rivals for method in sweep)]:
            self._settings(method)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LownError(f"Cannot make the folder {self.folder}: {error.strerror}.") from error
        tables = [
            [self._row(source, self._completed(source, method)) for method in methods]
            + [self._rival_row(source, sweep) for sweep in rivals]
            for source in inputs
        ]
        names = [
            *map(label, methods),
            *(f"{sweep[0].get('decoder', 'lown')} (rival)" for sweep in rivals),
        ]
        return {
            "model": self.model.checkpoint.name,
            "results": [row for table in tables for row in table],
            "averages": [
                {"setting": name, **average(list(rows))}
                for name, rows in zip(names, zip(*tables, strict=True), strict=True)
            ],
        }

    def _completed(self, source: Path, method: Method) -> Method:
        if method.get("decoder") != "random" or "rate" in method:
            return method
        lown, baseline = self._measure(source, LOWN), self._measure(source, BASELINE)
        return method | {"rate": matching_rate(lown, baseline)}

    def _rival_row(self, source: Path, sweep: Sequence[Method]) -> dict[str, Any]:
        """Its cheapest setting that uses at least LOWN's FLOPs; failing that, its dearest."""

        def flops(method: Method) -> float:
            return float(np.nansum(self._measure(source, method).flops))

        enough = [method for method in sweep if flops(method) >= flops(LOWN)]
        chosen = min(enough, key=flops) if enough else max(sweep, key=flops)
        remark = "rival" if enough else "rival, below LOWN's FLOPs"
        return self._row(source, chosen) | {"setting": f"{label(chosen)} ({remark})"}

    def _row(self, source: Path, method: Method) -> dict[str, Any]:
        baseline = self._measure(source, BASELINE)
        if not any(answer is not None for answer in baseline.answers):
            raise LownError(f"No record of {source} was answered, so there is nothing to compare.")
        return {
            "input": str(source),
            "setting": label(method),
            "metric": self.scorer.metric if baseline.has_references else "agreement",
            **contrast(self._measure(source, method), baseline),
            "file": str(self._file(source, method)),
        }

    def _settings(self, method: Method) -> Settings:
        return self.model.settings(with_task(method, self.task))

    def _file(self, source: Path, method: Method) -> Path:
        """Named by all that it depends on, so that no comparison is in another's way."""
        identity = json.dumps([str(source.resolve()), self._settings(method).as_json])
        words = re.sub(r"[^\w.=-]+", "_", f"{source.stem:.60}.{label(method):.80}")
        return self.folder / f"{words}.{hashlib.sha256(identity.encode()).hexdigest()[:8]}.jsonl"

    def _measure(self, source: Path, method: Method) -> Measures:
        path = self._file(source, method)
        if path not in self._measured:
            results = self._results(source, self._settings(method), path)
            shown = tqdm(results, label(method), unit="item", leave=False, disable=None)
            self._measured[path] = Measures.of(shown, self.scorer)
        return self._measured[path]

    def _results(self, source: Path, settings: Settings, path: Path) -> Iterator[Result]:
        collection, checkpoint = Collection([source], self.media_root), self.model.checkpoint
        has_failed = False

        def warmed(work: Iterator[Task | Outcome]) -> Iterator[Task | Outcome]:
            for piece in work:
                # Until the model is loaded, this runs in the thread that drives the engine.
                if isinstance(piece, Task) and not self._is_warm:
                    self._is_warm, first = True, Scope(limit=WARM_UP_RECORDS)
                    records = Collection([source], self.media_root).records()
                    list(
                        self.model.run(work_for(records, settings, checkpoint.config, scope=first))
                    )
                yield piece

        with open_results(path, checkpoint, settings, overwrite=self.overwrite) as output:
            work = work_for(collection.records(), settings, checkpoint.config, output=output)
            with closing(self.model.run(warmed(work), trace=True)) as outcomes:
                for outcome in outcomes:
                    output.write(outcome)
                    if (error := error_of(outcome.result)) and not has_failed:
                        has_failed = True
                        say(f"Failed: {error}")
                    yield outcome.result
