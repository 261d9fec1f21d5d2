"""Products in FP8, with one scale for each row of the input and of the weight."""

import torch
from torch import Tensor, nn

FP8 = torch.float8_e4m3fn


class Fp8Linear(nn.Module):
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


def why_not_fp8(device: torch.device) -> str | None:
    ones = torch.ones(32, 32, device=device)
    try:
        Fp8Linear(ones)(ones)
    except (RuntimeError, ValueError):
        return "it needs a card with FP8 units, or on a CPU a more recent torch"
    return None
