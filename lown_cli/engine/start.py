"""Loads a checkpoint into an engine that runs as its tuning asks."""

from functools import partial

import torch

from lown_cli import machine
from lown_cli.engine.engine import Engine
from lown_cli.engine.transfer import using
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import LownError
from lown_cli.models import speedups
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.config import Config
from lown_cli.models.fp8 import why_not_fp8
from lown_cli.models.int8 import why_not_int8
from lown_cli.models.loader import Shards, plan_network
from lown_cli.models.network import Fill, Network
from lown_cli.models.placement import free_memory, is_out_of_memory, weight_bytes
from lown_cli.models.prompt import Vocabulary


def start_engine(
    checkpoint: Checkpoint, vocabulary: Vocabulary, device: torch.device, dtype: str, tuning: Tuning
) -> Engine:
    check_before_download(checkpoint, device, dtype, tuning)
    shards = Shards(checkpoint.fetch_shards())
    network = plan_network(checkpoint.config, shards)
    vocabulary.check_fits(network.backbone.embedding.num_embeddings)
    load(network, shards.copy, device, dtype, tuning)
    return Engine(network, vocabulary.suppressed, tuning)


def load(network: Network, fill: Fill, device: torch.device, dtype: str, tuning: Tuning) -> None:
    """Gives a network on the meta device its weights, in the form that `tuning` asks for."""
    # torch counts the machine's cores, of which a container may be allowed only a few.
    if torch.get_num_threads() > (cores := machine.usable_cores()):
        torch.set_num_threads(cores)
    faster = partial(speedups.faster_linear, eight_bit=tuning.eight_bit, packs=not tuning.compile)
    try:
        with using(device):
            network.materialise(fill, device, getattr(torch, dtype), faster)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise LownError(f"Not enough memory on {device} to load the model.") from error
    if tuning.compile:
        speedups.compile_blocks(network.backbone)
    if tuning.fused:
        with using(device):
            speedups.fuse_blocks(network.backbone)


def check_before_download(
    checkpoint: Checkpoint, device: torch.device, dtype: str, tuning: Tuning, copies: int = 1
) -> None:
    """Refuses what cannot work. `copies` is the number of engines that will share the device."""
    check_tuning(tuning, device, dtype)
    name = checkpoint.name if copies == 1 else f"{checkpoint.name} on {copies} workers"
    check_fits(name, checkpoint.config, checkpoint.parameters, device, dtype, tuning, copies)


def check_tuning(tuning: Tuning, device: torch.device, dtype: str) -> None:
    is_cuda = device.type == "cuda"
    is_half_on_cuda = is_cuda and dtype != "float32"
    if tuning.attention != "auto" and not is_half_on_cuda:
        raise LownError(f"--attention {tuning.attention} needs CUDA, and float16 or bfloat16.")
    if tuning.attention in ("cudnn", "varlen") and torch.cuda.get_device_capability(device)[0] < 8:
        raise LownError(f"--attention {tuning.attention} needs an A100 or a later card.")
    if tuning.fused and not (is_half_on_cuda and torch.cuda.get_device_capability(device)[0] == 9):
        raise LownError("--fused needs an H100 or H200, and float16 or bfloat16.")
    if tuning.int8 and tuning.compile and not is_cuda:
        raise LownError("On a CPU, --int8 is faster without --compile: give only one of them.")
    if tuning.eight_bit:
        with using(device):
            reason = (why_not_int8 if tuning.int8 else why_not_fp8)(device)
        if reason:
            raise LownError(f"--{tuning.eight_bit} cannot run on this {device.type}: {reason}.")


def check_fits(
    name: str,
    config: Config,
    parameters: int,
    device: torch.device,
    dtype: str,
    tuning: Tuning,
    copies: int = 1,
) -> None:
    def gibibytes(dtype: str, eight_bit: bool) -> float:
        return copies * weight_bytes(config, parameters, dtype, eight_bit=eight_bit) / 2**30

    needed, free = gibibytes(dtype, bool(tuning.eight_bit)), free_memory(device) / 2**30
    if needed <= free:
        return
    message = (
        f"Not enough memory: {name} needs {needed:.1f} GiB in {dtype}"
        f"{f' with --{tuning.eight_bit}' if tuning.eight_bit else ''}, "
        f"and {device} has {free:.1f} GiB free."
    )
    half = "--dtype bfloat16" if dtype == "float32" else ""
    if half:
        message += f" With {half} it needs {gibibytes('bfloat16', bool(tuning.eight_bit)):.1f} GiB."
    if not tuning.eight_bit and not why_not_int8(device):
        message += (
            f" With --int8{' too' * bool(half)} it needs {gibibytes('bfloat16', True):.1f} GiB."
        )
    raise LownError(message)
