"""Streams lmms-eval's requests through the engine."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from tqdm import tqdm

from lown_cli.api import Model
from lown_cli.errors import LownError
from lown_cli.evaluation.lmms.arguments import Arguments
from lown_cli.evaluation.lmms.conventions import Plan, plan, tidy
from lown_cli.media.kinds import IMAGE_SUFFIXES
from lown_cli.results.lines import to_line
from lown_cli.results.result import Result, error_of, is_answer
from lown_cli.settings.catalog import RECORD_OPTIONS
from lown_cli.terminal import say


@dataclass(frozen=True)
class Question:
    """One of lmms-eval's requests."""

    task: str
    doc_id: int
    prompt: str
    generation: Mapping[str, Any]
    # Called only when the engine has room, so that a data set's images are never all in memory.
    load_visuals: Callable[[], Sequence[Any] | None]


class Answerer:
    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self.model = Model(arguments.pretrained, **arguments.keywords)
        say(self.model.placement)
        if path := arguments.results:
            if path.is_file() and path.stat().st_size:
                raise LownError(f"{path} is not empty. Remove it, or give results= another file.")
            _append(path, b"")

    def answer(self, requests: Sequence[Question]) -> list[str]:
        """One reply for each request, in order."""
        plans = self._plan_all(requests)
        family = self.model.checkpoint.config.family
        replies, failures = [""] * len(requests), 0
        with (
            closing(self._results(requests, plans)) as results,
            tqdm(results, total=len(requests), unit="item", disable=None) as progress,
        ):
            for index, result in progress:
                if path := self._arguments.results:
                    _append(path, to_line(_without_pixels(result)))
                if not is_answer(result):
                    self._report(result)
                    failures += 1
                else:
                    replies[index] = tidy(result["answer"], family)
        if failures:
            say(f"Warning: {failures:,} of {len(requests):,} failed, and are scored as empty.")
        return replies

    def _plan_all(self, requests: Sequence[Question]) -> list[Plan]:
        """Every task's settings are checked and shown before the first task takes any time."""
        config, overrides = self.model.checkpoint.config, self._arguments.overrides
        plans, shown = [], set()
        for request in requests:
            try:
                planned = plan(config, request.task, request.generation, overrides)
                if request.task not in shown:
                    settings = self.model.settings(planned.options)
                    shown.add(request.task)
                    say(
                        f"{request.task}: {settings.decoder.name}, length {settings.length}, "
                        f"{settings.steps} steps, blocks of {settings.block_length}."
                    )
            except LownError as error:
                raise LownError(f"Cannot run {request.task}. {error}") from error
            plans.append(planned)
        return plans

    def _results(
        self, requests: Sequence[Question], plans: Sequence[Plan]
    ) -> Generator[tuple[int, Result], None, None]:
        # Questions share a stream unless they differ in an option that a record cannot carry.
        streams = defaultdict(list)
        for index, planned in enumerate(plans):
            streams[json.dumps(_shared_options(planned), sort_keys=True)].append(index)
        for indices in streams.values():
            records = (_record(requests[index], plans[index]) for index in indices)
            options = _shared_options(plans[indices[0]])
            with closing(self.model.answer(records, **options)) as results:
                yield from zip(indices, results, strict=True)

    def _report(self, failure: Result) -> None:
        message = f"{failure['id']} failed. {error_of(failure)}"
        if not self._arguments.allow_failures:
            raise LownError(
                f"{message} Nothing was scored. To score such items as empty replies, add "
                "allow_failures=true to --model_args."
            )
        say(f"Warning: {message}")


def _shared_options(planned: Plan) -> dict[str, Any]:
    return {name: value for name, value in planned.options.items() if name not in RECORD_OPTIONS}


def _record(request: Question, planned: Plan) -> dict[str, Any]:
    record: dict[str, Any] = {
        "id": f"{request.task}/{request.doc_id}",
        "question": request.prompt + planned.tag,
        "lown": {name: planned.options[name] for name in RECORD_OPTIONS if name in planned.options},
    }
    for visual in request.load_visuals() or ():
        if isinstance(visual, str | os.PathLike):
            kind = "image" if Path(visual).suffix.lower() in IMAGE_SUFFIXES else "video"
            record.setdefault(kind, []).append(os.fspath(visual))
        else:
            record.setdefault("image", []).append(visual)
    return record


def _without_pixels(result: Result) -> Result:
    """An image that came from memory has no path to record."""
    record = result["input"]
    if "image" not in record:
        return result
    paths = [image if isinstance(image, str) else None for image in record["image"]]
    return cast(Result, {**result, "input": record | {"image": paths}})


def _append(path: Path, line: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(line)
    except OSError as error:
        raise LownError(f"Cannot write {path}: {error.strerror}.") from error
