"""A comparison's folder: one results file for each input and setting, and an index of them.

The index says how each input was scored and what each file is measured against, so that `score`
and `report` give the comparison's own figures.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.evaluation.methods import Method, label
from lown_cli.evaluation.metrics import METRICS
from lown_cli.evaluation.scoring import Scorer
from lown_cli.options import is_set
from lown_cli.results.files import check_replaceable, document
from lown_cli.settings.settings import Settings

INDEX = "comparison.json"
_KIND = "a comparison's index"


def _is_index(start: bytes) -> bool:
    return b'"compared_inputs"' in start[:40]


def _read_index(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        match json.loads((folder / INDEX).read_bytes()):
            case {"compared_inputs": dict(inputs)}:
                return {name: entry for name, entry in inputs.items() if _is_entry(entry)}
    return {}


def _is_entry(entry: Any) -> bool:
    match entry:
        case {"path": str(), "first": str(), "reference_key": str() | None, "runs": dict()}:
            return entry.get("metric", "") in (None, *METRICS)
    return False


class Folder:
    def __init__(self, path: Path, scorer: Scorer) -> None:
        self._path, self._scorer = path, scorer
        check_replaceable(path / INDEX, _KIND, _is_index)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LownError(f"Cannot make the folder {path}: {error.strerror}.") from error
        self._claimed: dict[str, dict[str, Any]] = {}

    def claim(self, source: Path, first: str) -> str:
        """The name of an input's files, which it keeps if it moves. `first` tells its content."""
        path = os.path.relpath(source.resolve(), self._path.resolve())
        known = _read_index(self._path)

        def likeness(name: str) -> int:
            old = known[name]["path"]
            has_gone = not os.path.exists(self._path.resolve() / old)
            signs = has_gone, Path(old).name == Path(path).name, known[name]["first"] == first
            return 4 if old == path else sum(signs)

        name = max(sorted(known.keys() - self._claimed.keys()), key=likeness, default=None)
        if name is None or likeness(name) < 2:
            stem = _safe(source.resolve().stem, 60).lstrip(".") or "input"
            names = (stem + f"-{number}" * (number > 1) for number in count(1))
            name = next(each for each in names if each not in known | self._claimed)
        scoring = {"metric": self._scorer.metric, "reference_key": self._scorer.key}
        self._claimed[name] = {"path": path, "first": first, **scoring}
        return name

    def file(self, name: str, method: Method, settings: Settings) -> Path:
        """Named by all that it depends on, so that no comparison is in another's way."""
        asked = {"captioning": settings.captioning, **vars(settings.fields)}
        identity = {
            key: value
            for key, value in (settings.as_json | asked).items()
            if is_set(value) and value is not False and key != "model"
        }
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return self._path / f"{name}.{_safe(label(method), 80)}.{digest[:8]}.jsonl"

    def note(self, name: str, file: Path, method: Method, baseline: Path) -> None:
        inputs = _read_index(self._path)
        runs = inputs.get(name, {}).get("runs", {})
        runs[file.name] = {"setting": label(method), "baseline": baseline.name}
        inputs[name] = self._claimed[name] | {"runs": runs}
        with document(self._path / INDEX, _KIND, _is_index) as index:
            index.write(json.dumps({"compared_inputs": inputs}, indent=1).encode() + b"\n")


def _safe(text: str, most_bytes: int) -> str:
    return re.sub(r"[^\w.=-]+", "_", text).encode()[:most_bytes].decode(errors="ignore")


@dataclass(frozen=True)
class Provenance:
    """What the index says of one results file. For a file of no comparison, only `scorer`."""

    scorer: Scorer
    input: str | None = None  # the name that its files share
    source: str | None = None  # its path, for people
    setting: str | None = None
    baseline: Path | None = None


def provenance(file: Path, asked: Scorer) -> Provenance:
    """What was `asked` for overrides the comparison's own scoring."""
    for name, entry in _read_index(file.parent).items():
        match entry["runs"].get(file.name):
            case {"setting": str(setting), "baseline": str(baseline)}:
                scorer = Scorer(
                    asked.metric or entry["metric"], asked.key or entry["reference_key"]
                )
                source = re.sub(r"\A(\.\./)+", "", entry["path"])
                return Provenance(scorer, name, source, setting, file.parent / baseline)
    return Provenance(asked)
