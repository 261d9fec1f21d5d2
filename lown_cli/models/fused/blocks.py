"""`Block`'s two halves. The second adds to `x` in place."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from lown_cli.models.backbone import Backbone, Block
from lown_cli.models.fused import products, rowwise
from lown_cli.models.int8 import Int8Linear

BIG, SMALL = products.Tile(128, 128, 128, 4, 3), products.Tile(64, 64, 256, 4, 4)
_MOST_SMALL_ROWS = 256
_TOLERANCE = 0.05


@torch.inference_mode()
def install(backbone: Backbone) -> None:
    """Every kernel is first compiled and checked, so that none fails in the middle of a run."""
    block = backbone.blocks[0]
    assert isinstance(block, Block)
    for rows in (_MOST_SMALL_ROWS - 1, _MOST_SMALL_ROWS + 1):
        x = backbone.embedding.weight[:rows]
        rotary = backbone.rotary(torch.arange(rows, device=x.device), x.dtype)
        plain = block.before_attention(x, *rotary)
        fused = before_attention(block, x, *rotary)
        plain += (block.after_attention(x, plain[2].flatten(1)),)
        fused += (after_attention(block, x.clone(), plain[2].flatten(1)),)
        for ours, theirs in zip(fused, plain, strict=True):
            if not (ours - theirs).float().norm() <= _TOLERANCE * theirs.float().norm():
                raise ArithmeticError("its results differ from plain PyTorch's.")
    backbone.before_attention, backbone.after_attention = before_attention, after_attention


def before_attention(block: Block, x: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
    if isinstance(block.qkv, Int8Linear):
        qkv = _int8(block.qkv, x, x.new_empty(len(x), 3 * x.shape[1]), block.attention_norm)
    else:
        qkv = block.qkv(block.attention_norm(x))
    qkv = qkv.view(len(x), 3, block.heads, -1)
    rowwise.rotate_in_place(qkv, cos, sin)
    return qkv.unbind(1)


def after_attention(block: Block, x: Tensor, attended: Tensor) -> Tensor:
    out, gate_up, down = cast(list[Any], [block.out, block.gate_up, block.down])
    if isinstance(out, Int8Linear):
        _int8(out, attended, x)
        hidden = x.new_empty(len(x), gate_up.out_features // 2)
        return _int8(down, _int8(gate_up, x, hidden, block.mlp_norm), x)
    x.addmm_(attended, out.weight.T)
    return x.addmm_(rowwise.gated(gate_up(block.mlp_norm(x))), down.weight.T)


def _int8(layer: Int8Linear, x: Tensor, out: Tensor, norm: nn.RMSNorm | None = None) -> Tensor:
    integers, largest = rowwise.quantised(x.contiguous(), layer.hadamard, norm)
    tile = BIG if len(x) > _MOST_SMALL_ROWS else SMALL
    return products.multiply(
        integers, largest, layer.weight, layer.scales, out, tile, adds=not norm
    )
