"""The choices that are made once for an engine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch

from lown_cli.errors import LownError
from lown_cli.models import cpu, speedups
from lown_cli.options import ATTENTION_KERNELS, Option

if TYPE_CHECKING:  # It imports transformers, which a finished run does not need.
    from lown_cli.models.network import Network


@dataclass(frozen=True)
class Tuning:
    batch_size: int | None = None
    attention: str = "auto"
    compile: bool = False
    fp8: bool = False

    def __post_init__(self) -> None:
        Option(str, "", ATTENTION_KERNELS).check("attention", self.attention)
        if self.batch_size is not None:
            Option(int, "").check("batch_size", self.batch_size)

    def check(self, device: torch.device, dtype: str) -> None:
        if self.attention != "auto" and (device.type != "cuda" or dtype == "float32"):
            raise LownError(f"--attention {self.attention} needs CUDA, and float16 or bfloat16.")
        if self.fp8 and not speedups.can_use_fp8(device):
            raise LownError(
                f"--fp8 cannot run on this {device.type} with torch {torch.__version__}."
            )

    def prepare(self, network: "Network") -> "Network":
        """Rebuilds a loaded network's layers, in place, to run as these choices ask."""
        if self.fp8:
            speedups.use_fp8(network.backbone)
        if self.compile:
            speedups.compile_blocks(network.backbone)
        elif cpu.can_pack(network.device, network.dtype):
            for part in (network.backbone, network.vision.encoder):
                speedups.replace_linears(part, lambda old: cpu.PackedLinear(old.weight, old.bias))
        if network.device.type == "cpu":
            cpu.keep_freed_memory()
        return network
