"""Chooses the device and the dtype, and knows how much memory they leave."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from lown_cli import machine
from lown_cli.errors import LownError
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.config import DTYPE_BYTES, Config

if TYPE_CHECKING:
    from lown_cli.engine.tuning import Tuning

NVIDIA_DRIVER = Path("/dev/nvidiactl")
# Only torch's own CUDA allocator raises OutOfMemoryError. These are the words of the CPU's, and of
# the CUDA runtime, cuBLAS, cuDNN and Triton.
_OUT_OF_MEMORY = re.compile(r"allocate memory|out.of.memory|alloc(ation)?_failed", re.IGNORECASE)


def choose_device(name: str | None) -> torch.device:
    if name == "cpu" or (name is None and _why_unusable(0)):
        return torch.device("cpu")
    match = re.fullmatch(r"cuda(?::(\d{1,9}))?", name or "cuda")
    if not match:
        raise LownError(f"Unknown device {name!r}: give cpu, cuda or cuda:N.")
    index = int(match[1] or 0)
    if reason := _why_unusable(index):
        raise LownError(f"Cannot use {name}: {reason}.")
    return torch.device("cuda", index)


def _why_unusable(index: int) -> str | None:
    ours = f"torch {torch.__version__}"
    if not torch.backends.cuda.is_built():
        return f"{ours} was built without CUDA. Install a CUDA build of torch"
    with warnings.catch_warnings(action="ignore"):  # torch warns of what we are about to say.
        count, is_available = torch.cuda.device_count(), torch.cuda.is_available()
        if index >= count:
            return f"{ours} sees {count} CUDA devices"
        if not is_available:
            return (
                f"{ours} cannot start CUDA {torch.version.cuda}, most likely because the driver is "
                "older. Update the driver, or install a torch built for the CUDA in nvidia-smi"
            )
        if not _has_kernels_for(torch.cuda.get_device_capability(index)):
            return (
                f"{ours} has no kernels for the {torch.cuda.get_device_name(index)}. "
                "Install a torch built for another CUDA release"
            )
    return None


def _has_kernels_for(capability: tuple[int, int]) -> bool:
    """Machine code (sm) runs on later cards of its own generation, and PTX on any later card."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0])
        for kind, major, minor in built
    )


def why_not_the_gpu() -> str | None:
    """None unless this machine has a GPU that cannot be used."""
    reason = _why_unusable(0)
    return reason if reason and (NVIDIA_DRIVER.exists() or torch.cuda.device_count()) else None


def announcement(device: torch.device, dtype: str, tuning: "Tuning") -> str:
    """The line with which a run says where and how it computes."""
    precision = dtype + (f" with {tuning.eight_bit} products" if tuning.eight_bit else "")
    if device.type == "cuda":
        # The driver of a Ray cluster may have no card of its own.
        card = (
            "" if _why_unusable(device.index or 0) else f" ({torch.cuda.get_device_name(device)})"
        )
        return f"Running on {device}{card}, in {precision}."
    reason = why_not_the_gpu()
    return f"Running on the CPU, in {precision}." + (
        f" The GPU is idle: {reason}." if reason else ""
    )


def default_dtype(checkpoint: Checkpoint, device: torch.device) -> str:
    return dtype_for(checkpoint.config, checkpoint.parameters, device)


def dtype_for(config: Config, parameters: int, device: torch.device) -> str:
    if device.type == "cuda":
        return config.dtype
    # By all usable memory, not what is free now, so that a resumed run makes the same choice.
    fits = parameters * DTYPE_BYTES["float32"] < 0.7 * machine.usable_memory()
    return "float32" if fits else "bfloat16"


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return machine.free_memory()
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + reusable


def weight_bytes(config: Config, parameters: int, dtype: str, *, eight_bit: bool) -> int:
    in_products = config.layers * config.width * (4 * config.width + 3 * config.mlp_width)
    shrunk = min(in_products, parameters) if eight_bit else 0
    return shrunk + (parameters - shrunk) * DTYPE_BYTES[dtype]


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(
        _OUT_OF_MEMORY.search(str(error))
    )
