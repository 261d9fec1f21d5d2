"""Writes lmms-eval task files.

They cannot be shipped ready-made: a file can include a built-in task only by its absolute path.
"""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.evaluation.lmms.benchmarks import BENCHMARKS, Benchmark


def write_tasks(folder: Path, family: str) -> list[str]:
    """Returns the tasks' names."""
    builtins = _builtin_tasks()
    tasks = {f"lown_{name}": benchmark for name, benchmark in BENCHMARKS[family].items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, benchmark in tasks.items():
            text = _task_yaml(name, benchmark, family, builtins)
            (folder / f"{name}.yaml").write_text(text, encoding="utf-8")
    except OSError as error:
        raise LownError(f"Cannot write to {folder}: {error.strerror}.") from error
    return list(tasks)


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
    if scorer := benchmark.scorer:
        lines.append(f"process_results: !function {scorer.__module__}.{scorer.__name__}")
    return "\n".join(lines) + "\n"
