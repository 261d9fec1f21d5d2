"""What the machine is, and the most that it can do."""

import platform
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F

from lown_cli.models import cpu


def timed(work: Callable[[], object], device: torch.device) -> float:
    _wait(device)
    began = time.perf_counter()
    work()
    _wait(device)
    return time.perf_counter() - began


def _wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def ceiling(device: torch.device, dtype: str, seconds: float) -> float:
    """FLOP/s of a large product on random data, sustained so that a card's power limit applies."""
    if device.type == "cpu":
        cpu.keep_freed_memory()
    side, repeats = (8192, 100) if device.type == "cuda" else (4096, 1)
    a, b = torch.randn(2, side, side, device=device).to(getattr(torch, dtype))

    # The engine's own product where it has one, which is the faster.
    product = cpu.PackedLinear(b) if cpu.can_pack(device, b.dtype) else partial(F.linear, weight=b)

    def products() -> None:
        for _ in range(repeats):
            product(a)

    products()
    spent = [timed(products, device)]
    while sum(spent) < seconds:
        spent.append(timed(products, device))
    return len(spent) * repeats * 2 * side**3 / sum(spent)


def reset_peak_memory(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)


def peak_memory(device: torch.device) -> int:
    """On a CPU, the process's peak so far."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.split(": ")[-1] for line in lines if line.startswith("model name"))
    return f"{next(names, platform.machine())}, {torch.get_num_threads()} threads"
