"""Loads a checkpoint into an engine that runs as its tuning asks."""

import torch

from lown_cli.engine.engine import Engine
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import LownError
from lown_cli.models import cpu, speedups
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.loader import load_network
from lown_cli.models.network import Network
from lown_cli.models.placement import check_weights_fit
from lown_cli.models.prompt import Vocabulary


def start_engine(
    checkpoint: Checkpoint, vocabulary: Vocabulary, device: torch.device, dtype: str, tuning: Tuning
) -> Engine:
    check_before_download(checkpoint, device, dtype, tuning)
    network = load_network(checkpoint, device, dtype)
    vocabulary.check_fits(network.backbone.embedding.num_embeddings)
    return Engine(prepare(network, tuning), vocabulary.suppressed, tuning)


def check_before_download(
    checkpoint: Checkpoint, device: torch.device, dtype: str, tuning: Tuning, copies: int = 1
) -> None:
    """Refuses what cannot work. `copies` is the number of engines that will share the device."""
    check_tuning(tuning, device, dtype)
    name = checkpoint.name if copies == 1 else f"{checkpoint.name} on {copies} workers"
    check_weights_fit(name, copies * checkpoint.parameters, device, dtype)


def check_tuning(tuning: Tuning, device: torch.device, dtype: str) -> None:
    if tuning.attention != "auto" and (device.type != "cuda" or dtype == "float32"):
        raise LownError(f"--attention {tuning.attention} needs CUDA, and float16 or bfloat16.")
    if tuning.fp8 and not speedups.can_use_fp8(device):
        raise LownError(f"--fp8 cannot run on this {device.type} with torch {torch.__version__}.")


def prepare(network: Network, tuning: Tuning) -> Network:
    """Rebuilds a loaded network's layers, in place, to run as `tuning` asks."""
    if tuning.fp8:
        speedups.use_fp8(network.backbone)
    if tuning.compile:
        speedups.compile_blocks(network.backbone)
    elif cpu.can_pack(network.device, network.dtype):
        for part in (network.backbone, network.vision.encoder):
            speedups.replace_linears(part, lambda old: cpu.PackedLinear(old.weight, old.bias))
    return network
