"""Gathers one setting's scores and costs from the files that its evaluations left."""

import json
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.evaluation.lmms.hooks import MMBENCH_METRIC
from lown_cli.evaluation.measures import Measure
from lown_cli.evaluation.paper.reported import IMAGE_BENCHMARKS, VIDEO_BENCHMARKS
from lown_cli.results.lines import read_results
from lown_cli.results.result import is_answer

# What lmms-eval calls each score, and the factor that puts it on the paper's scale.
METRICS = {
    "MathVista": (["llm_as_judge_eval"], 1),
    "ScienceQA": (["exact_match"], 100),
    "ChartQA": (["relaxed_overall"], 100),
    "MME": (["mme_perception_score", "mme_cognition_score"], 1),
    "MMBench": ([MMBENCH_METRIC], 1),
    "DocVQA": (["anls"], 100),
    "LLaVA-Bench": (["gpt_eval_llava_all"], 1),
    "GQA": (["exact_match"], 100),
    "EgoSchema": (["score"], 100),
    "MLVU": (["mlvu_percetion_score"], 1),
}


def _bare(name: str) -> str:
    return re.sub(r"^lown_|[\W_]", "", name.lower())


_BENCHMARKS = {_bare(name): name for name in (*IMAGE_BENCHMARKS, *VIDEO_BENCHMARKS)}


def read_scores(path: Path, family: str) -> dict[str, float]:
    """lmms-eval's files begin with their date, so the latest stands. A scores.json has last say."""
    files = [path]
    if path.is_dir():
        files = sorted(path.rglob("*results.json"), key=lambda file: file.name)
        files += sorted(path.rglob("scores.json"))
    scores: dict[str, float] = {}
    for file in files:
        try:
            content = json.loads(file.read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            raise LownError(f"Cannot read {file} as JSON: {error}.") from error
        match content:
            case {"results": dict(tasks)}:
                scores |= _of_harness(tasks, family, file)
            case dict() if file == path or file.name == "scores.json":
                scores |= {
                    _known(name, file): _number(content[name], name, file) for name in content
                }
    if not scores:
        raise LownError(f"{path} holds no scores of lown_* tasks, and no scores.json.")
    return scores


def _of_harness(tasks: dict[str, Any], family: str, file: Path) -> dict[str, float]:
    scores = {}
    for task, values in tasks.items():
        name = _BENCHMARKS.get(_bare(task), "")
        if task.startswith("lown_") and name in METRICS and isinstance(values, dict):
            metrics, scale = METRICS[name]
            # On LaViDa, the paper's MME is perception alone.
            keys = [f"{metric},none" for metric in (metrics[:1] if family == "lavida" else metrics)]
            scores[name] = scale * sum(
                _number(values.get(key), f"{task}'s {key}", file) for key in keys
            )
    return scores


def _known(name: str, file: Path) -> str:
    if _bare(name) not in _BENCHMARKS:
        raise LownError(f"{file} names {name!r:.60}, not one of {', '.join(_BENCHMARKS.values())}.")
    return _BENCHMARKS[_bare(name)]


def _number(value: Any, name: str, file: Path) -> float:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise LownError(f"In {file}, {name:.60} is {value!r:.60}, not a score.")
    return value


def read_costs(path: Path) -> dict[str, dict[str, Measure]]:
    """Each benchmark's answers, by id. The id names the benchmark, or else the file does."""
    costs: dict[str, dict[str, Measure]] = defaultdict(dict)
    for file in sorted(path.rglob("*.jsonl")) if path.is_dir() else []:
        with file.open("rb") as start:
            if start.read(6) != b'{"id":':  # Such as lmms-eval's samples.
                continue
        for result in read_results(file):
            key = str(result["id"])
            task = key.partition("/")[0] if key.startswith("lown_") else file.stem
            if is_answer(result) and (name := _BENCHMARKS.get(_bare(task))):
                costs[name][key] = Measure.of(result)
    return costs
