"""The choices that are made once for an engine."""

from dataclasses import dataclass

import torch

from lown_cli.errors import LownError
from lown_cli.models.speedups import can_use_fp8
from lown_cli.options import ATTENTION_KERNELS, Option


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
        if self.fp8 and not can_use_fp8(device):
            raise LownError(
                f"--fp8 cannot run on this {device.type} with torch {torch.__version__}."
            )
