"""Chooses the device and the dtype, and knows how much memory they leave."""

import re

import psutil
import torch

from lown_cli.errors import LownError
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.config import DTYPE_BYTES


def choose_device(name: str | None) -> torch.device:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    match = re.fullmatch(r"cuda(?::(\d+))?", name)
    if not match:
        raise LownError(f"Unknown device {name!r}: give cpu, cuda or cuda:N.")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise LownError(f"Cannot use {name}: torch {torch.__version__} sees {count} CUDA devices.")
    return torch.device("cuda", index)


def default_dtype(checkpoint: Checkpoint, device: torch.device) -> str:
    if device.type == "cuda":
        return checkpoint.config.dtype
    # By total memory, not free memory, so that a resumed run makes the same choice.
    fits = checkpoint.parameters * DTYPE_BYTES["float32"] < 0.7 * psutil.virtual_memory().total
    return "float32" if fits else "bfloat16"


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + reusable


def check_weights_fit(name: str, parameters: int, device: torch.device, dtype: str) -> None:
    needed, free = parameters * DTYPE_BYTES[dtype], free_memory(device)
    if needed > free:
        advice = " --dtype bfloat16 needs half as much." if dtype == "float32" else ""
        raise LownError(
            f"Not enough memory: {name} needs {needed / 2**30:.1f} GiB in {dtype}, "
            f"and {device} has {free / 2**30:.1f} GiB free.{advice}"
        )


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        "allocate memory" in str(error)
    )
