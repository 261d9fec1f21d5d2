"""What the machine is, and the most that it can do."""

import platform
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

from lown_cli.models.speedups import faster_linear

CEILING_SIDE = {"cuda": 8192, "cpu": 4096}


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
    side, repeats = CEILING_SIDE[device.type], 100 if device.type == "cuda" else 1
    a, b = torch.randn(2, side, side, device=device).to(getattr(torch, dtype))

    linear = torch.nn.Linear(side, side, bias=False, device="meta")
    linear.weight = torch.nn.Parameter(b, requires_grad=False)
    product = faster_linear("", linear, None, packs=True)  # The engine's own, where it has one.

    def products() -> None:
        for _ in range(repeats):
            product(a)

    products()
    spent = [timed(products, device)]
    while sum(spent) < seconds:
        spent.append(timed(products, device))
    return len(spent) * repeats * 2 * side**3 / sum(spent)


def busy_share(work: Callable[[], float], device: torch.device) -> float:
    """The share of `work`'s time in which the device computes.

    `work` returns the seconds spent in the model. On a GPU those include gaps where the host fell
    behind, so the kernels are timed instead.
    """
    if device.type != "cuda":
        began = time.perf_counter()
        return work() / (time.perf_counter() - began)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        seconds = timed(work, device)
    kernels = (event for event in profile.events() if event.device_type.name == "CUDA")
    return sum(event.time_range.elapsed_us() for event in kernels) / 1e6 / seconds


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
