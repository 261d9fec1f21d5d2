"""Faster forms of the network's layers."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lown_cli.errors import LownError
from lown_cli.models import cpu
from lown_cli.models.backbone import Backbone, Block
from lown_cli.models.fp8 import Fp8Linear
from lown_cli.models.int8 import Int8Linear, PackedInt8Linear

_ALIGNMENT = 64
_FUSED_WIDTHS = 4096, 12288


def faster_linear(name: str, linear: nn.Linear, eight_bit: str | None, *, packs: bool) -> nn.Module:
    """What runs in place of the network's layer `name`. `packs` allows the CPU's own layouts."""
    weight, bias = linear.weight, linear.bias
    if eight_bit and name.startswith("backbone.blocks."):
        if eight_bit == "fp8":
            return Fp8Linear(weight)
        return PackedInt8Linear(weight) if weight.is_cpu else Int8Linear(weight)
    if not weight.is_cpu:
        is_odd_head = name == "backbone.head" and weight.shape[0] % _ALIGNMENT
        return AlignedLinear(weight) if is_odd_head else linear
    # ZOO-Prune reads the projector's weights.
    if not packs or name.startswith("vision.projector."):
        return linear
    if not cpu.has_units_for(weight.dtype):
        return cpu.WidenedLinear(weight, bias)
    return cpu.PackedLinear(weight, bias) if cpu.can_pack(weight.device, weight.dtype) else linear


class AlignedLinear(nn.Module):
    """cuBLAS's fast kernels need aligned sizes, and LLaDA-V's head has an odd number of rows."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.out_features = weight.shape[0]
        self.weight = nn.Buffer(F.pad(weight, (0, 0, 0, -self.out_features % _ALIGNMENT)))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight)[:, : self.out_features]


def fuse_blocks(backbone: Backbone) -> None:
    """A model too narrow for the kernels' tiles, such as the demo, stays as it is."""
    if (backbone.config.width, backbone.config.mlp_width) != _FUSED_WIDTHS:
        return
    try:
        from lown_cli.models.fused.blocks import install

        install(backbone)
    except Exception as error:  # Triton may be missing, or lack a C compiler or a writable cache.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise LownError(f"--fused failed, so run without it: {reason:.200}") from error


def compile_blocks(backbone: Backbone) -> None:
    """Fuses norms, rotary, SwiGLU and quantising. All layers and round lengths share the graphs."""
    backbone.before_attention = _compiled(Block.before_attention)
    backbone.after_attention = _compiled(Block.after_attention)


def _compiled(half: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(half, dynamic=True)

    def run(*args: Any) -> Any:
        try:
            return compiled(*args)
        # The base of all the compiler's errors, a missing Triton and too old a card among them.
        except torch._dynamo.exc.TorchDynamoException as error:
            reason = str(error).strip().splitlines()[0]
            raise LownError(f"--compile failed, so run without it: {reason}") from error

    return run
