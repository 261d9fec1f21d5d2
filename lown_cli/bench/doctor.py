"""Examines this machine: what it is, what fits, and which paths are right and fast on it."""

import platform
import shutil
import subprocess
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import Any

import torch

from lown_cli import machine
from lown_cli.bench import hardware, stand_in, trial
from lown_cli.bench.isolation import isolated
from lown_cli.bench.trial import Observation, Path
from lown_cli.engine.start import check_tuning
from lown_cli.errors import LownError
from lown_cli.models import cpu, placement
from lown_cli.terminal import say

SECONDS_FOR_A_PATH = 600
# A path is recommended only if it takes at most this share of the time without it.
WORTHWHILE = 0.95
# What a run needs beside the weights: the rows of the worked item, or its cache.
WORKING_BYTES = 2 * 2**30
Row = dict[str, Any]


def examine(device: torch.device, dtype: str | None) -> dict[str, Any]:
    """Without `dtype`, the default path is the one that LLaDA-V would take here."""
    real = stand_in.plan_real_size("llada-v", stand_in.LAYERS)
    parameters, free = stand_in.count_parameters(real), placement.free_memory(device)
    usual = placement.dtype_for(real.config, parameters, device)
    default = Path(str(device), dtype or usual)

    def weights(path: Path) -> Row:
        eight_bit = bool(path.tuning.eight_bit)
        size = placement.weight_bytes(real.config, parameters, path.dtype, eight_bit=eight_bit)
        return {"weights_gib": size / 2**30, "fits": size + WORKING_BYTES <= free}

    facts = _facts(device, free)
    paths = [default, *trial.faster_paths(default)]
    rows: list[Row] = [
        {"path": " ".join(path.flags(usual)) or "default", "flags": path.flags(usual)}
        | weights(path)
        | {"changes_answers": bool(path.tuning.eight_bit) or path.dtype != default.dtype}
        | row
        for path, row in zip(paths, _check(paths), strict=True)
    ]
    for row in rows:
        both = row["seconds"] and rows[0]["seconds"]
        row["speedup"] = rows[0]["seconds"] / row["seconds"] if both else None
    return {
        "ok": rows[0]["status"] == "right",
        "machine": facts | {"dtype": default.dtype},
        "paths": rows,
        "flags": _best([row for row in rows if not row["changes_answers"]]),
        "fastest_flags": _best(rows),
    }


def _check(paths: list[Path]) -> list[Row]:
    say("Running float32, to check the others against.")
    reference: Observation | LownError
    try:
        plain = replace(paths[0], dtype="float32")
        reference = isolated(partial(_run, plain, timed=False), SECONDS_FOR_A_PATH)
    except LownError as error:
        reference = LownError(f"There is no float32 to check it against: {error}")
    return [_check_one(path, reference) for path in paths]


def _run(path: Path, *, timed: bool = True) -> Observation:
    cpu.keep_freed_memory()  # As the commands that answer do.
    return trial.run(path, timed=timed)


def _check_one(path: Path, reference: Observation | LownError) -> Row:
    row: Row = dict.fromkeys(("logit_error", "agreement", "seconds"))
    try:
        check_tuning(path.tuning, torch.device(path.device), path.dtype)
    except LownError as error:
        return row | {"status": "not here", "problem": str(error)}
    try:
        if isinstance(reference, LownError):
            raise reference
        say(f"Running {' '.join([path.dtype, *path.flags(path.dtype)])}.")
        seen = isolated(partial(_run, path), SECONDS_FOR_A_PATH)
    except LownError as error:
        return row | {"status": "failed", "problem": str(error)}
    verdict = trial.judge(path, seen, reference)
    status = "wrong" if verdict.problem else "right"
    return vars(verdict) | {"seconds": seen.seconds, "status": status}


def _best(rows: list[Row]) -> list[str] | None:
    """The flags of the fastest row that is right and fits. Earlier rows are the simpler."""
    best = None
    for row in rows:
        is_faster = best is None or (
            row["speedup"] and row["seconds"] < WORTHWHILE * best["seconds"]
        )
        if row["status"] == "right" and row["fits"] and is_faster:
            best = row
    return best["flags"] if best else None


def _facts(device: torch.device, free: int) -> Row:
    on_gpu = device.type == "cuda"
    total = torch.cuda.mem_get_info(device)[1] if on_gpu else machine.usable_memory()
    features = torch.cpu.get_capabilities()
    units = ("avx2", "avx512_f", "avx512_bf16", "avx512_vnni", "avx_vnni", "amx_bf16", "amx_int8")
    packages = ("lown-cli", "transformers", "triton")
    return {
        "device": f"{device} ({hardware.describe(device)})",
        "unused_gpu": None if on_gpu else placement.why_not_the_gpu(),
        "driver": _driver(),
        "memory": f"{free / 2**30:.1f} GiB free of {total / 2**30:.1f}",
        "cpu": f"{machine.usable_cores()} usable cores; {' '.join(filter(features.get, units))}",
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "cuda": torch.version.cuda,
        "cudnn": torch.backends.cudnn.version() if on_gpu else None,
        **{name: each.version for name in packages for each in metadata.distributions(name=name)},
    }


def _driver() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        reply = subprocess.run(command, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (reply.stdout or reply.stderr).strip().partition("\n")[0]
