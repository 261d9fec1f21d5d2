"""Optional ways to run the backbone's blocks faster."""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn

from lown_cli.errors import LownError
from lown_cli.models.backbone import Backbone, Block

FP8 = torch.float8_e4m3fn


def compile_blocks(backbone: Backbone) -> None:
    """Fuses norms, rotary and SwiGLU. Every layer and every round length share two graphs."""
    backbone.before_attention = _compiled(Block.before_attention)
    backbone.after_attention = _compiled(Block.after_attention)


def _compiled(half: Callable[..., Any]) -> Callable[..., Any]:
    compiled = torch.compile(half, dynamic=True)

    def run(*args: Any) -> Any:
        try:
            return compiled(*args)
        except torch._dynamo.exc.BackendCompilerFailed as error:
            reason = str(error).strip().splitlines()[0]
            raise LownError(f"--compile failed, so run without it: {reason}") from error

    return run


def can_use_fp8(device: torch.device) -> bool:
    """It needs a card with FP8 units, or on a CPU a recent torch."""
    ones = torch.ones(32, 32, device=device)
    try:
        Fp8Linear(ones)(ones)
    except (RuntimeError, ValueError):
        return False
    return True


def use_fp8(backbone: Backbone) -> None:
    """Replaces the four products of each block. Attention and the head keep their dtype."""
    replace_linears(backbone.blocks, lambda linear: Fp8Linear(linear.weight))


def replace_linears(module: nn.Module, make: Callable[[nn.Linear], nn.Module]) -> None:
    """One at a time, so that memory never holds a second copy of the model."""
    for name in [name for name, child in module.named_modules() if isinstance(child, nn.Linear)]:
        module.set_submodule(name, make(cast(nn.Linear, module.get_submodule(name))))


class Fp8Linear(nn.Module):
    """Each row has a scale of its own, so an item's numbers do not depend on its neighbours'."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight, self.scale = map(nn.Buffer, _quantise_rows(weight))

    def forward(self, x: Tensor) -> Tensor:
        rows, scale = _quantise_rows(x)
        product = torch._scaled_mm(
            rows, self.weight.T, scale, self.scale.T, out_dtype=torch.bfloat16, use_fast_accum=True
        )
        return product.to(x.dtype)


def _quantise_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(dim=1, keepdim=True).float().clamp(min=1e-12) / torch.finfo(FP8).max
    return (x / scale).to(FP8), scale
