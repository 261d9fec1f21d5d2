"""Writes lmms-eval task files.

They cannot be shipped ready-made: a file can include a built-in task only by its absolute path.
"""

import json
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.evaluation.lmms.benchmarks import BENCHMARKS, Benchmark
from lown_cli.evaluation.lmms.hooks import MMBENCH_METRIC
from lown_cli.results.files import document


def write_tasks(folder: Path, family: str) -> list[str]:
    """Returns the tasks' names."""
    builtins = _builtin_tasks()
    tasks = {f"lown_{name}": benchmark for name, benchmark in BENCHMARKS[family].items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, benchmark in tasks.items():
            text = _task_yaml(name, benchmark, family, builtins)
            with document(folder / f"{name}.yaml", "one of lown's tasks", _is_ours) as file:
                file.write(text.encode())
    except OSError as error:
        raise LownError(f"Cannot write to {folder}: {error.strerror}.") from error
    return list(tasks)


def _is_ours(start: bytes) -> bool:
    return start.startswith(b"include: ") and b'\ntask: "lown_' in start


def _builtin_tasks() -> Path:
    spec = find_spec("lmms_eval")
    if spec is None or spec.origin is None:
        raise LownError(
            "lmms-eval is not installed. In a clone of lown, run: pip install '.[lmms-eval]'"
        )
    return Path(spec.origin).parent / "tasks"


def _task_yaml(name: str, benchmark: Benchmark, family: str, builtins: Path) -> str:
    included = builtins / benchmark.file
    if not included.is_file():
        raise LownError(f"This lmms-eval has no {included}. The settings are made for 0.7.3.")
    keys: dict[str, Any] = {
        "include": str(included),
        "task": name,
        # An inherited tag would put this task into lmms-eval's own collections.
        "tag": [],
        "generation_kwargs": {"family": family, **benchmark.generation},
    }
    if benchmark.prompt:
        keys["lmms_eval_specific_kwargs"] = {"default": benchmark.prompt}
    # JSON values are valid YAML.
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]
    lines += [f"{key}: {_named(function)}" for key, function in benchmark.functions.items()]
    if benchmark.aggregation:
        lines += ["metric_list:", f"  - metric: {MMBENCH_METRIC}", "    higher_is_better: true"]
        lines.append(f"    aggregation: {_named(benchmark.aggregation)}")
    return "\n".join(lines) + "\n"


def _named(function: Callable[..., Any]) -> str:
    return f"!function {function.__module__}.{function.__name__}"
