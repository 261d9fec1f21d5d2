"""The choices that are made once for an engine. `--help` reads them, so this imports no torch."""

from dataclasses import dataclass

from lown_cli.errors import LownError
from lown_cli.options import option

ATTENTION_KERNELS = ("auto", "flash", "cudnn", "varlen")


@dataclass(frozen=True)
class Tuning:
    batch_size: int | None = option(None, "Items in flight. [default: as many as pay and fit]")
    attention: str = option("auto", "The attention kernel on CUDA.", choices=ATTENTION_KERNELS)
    compile: bool = option(False, "Compile the blocks, for long CUDA runs.")
    fused: bool = option(False, "Run the blocks in our Triton kernels, on an H100 or H200.")
    fp8: bool = option(False, "Run the blocks' products in FP8. Changes answers.")
    int8: bool = option(
        False, "Run the blocks' products in rotated 8-bit integers. Changes answers a little."
    )

    def __post_init__(self) -> None:
        if self.int8 and self.fp8:
            raise LownError("Give --int8 or --fp8, not both.")
        if self.fused and (self.compile or self.fp8):
            raise LownError("--fused cannot be combined with --compile or --fp8.")

    @property
    def eight_bit(self) -> str | None:
        return "int8" if self.int8 else "fp8" if self.fp8 else None
