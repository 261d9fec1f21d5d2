"""Products of 8-bit integers, which are scaled, gated or added up before they leave the chip."""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from lown_cli.models.fused.rowwise import swiglu


class Tile(NamedTuple):
    rows: int
    columns: int
    depth: int
    warps: int
    stages: int
    # Tiles go down this many before they go across, so that their weights stay in the L2 cache.
    band: int = 16


@triton.jit(do_not_specialize=["count"])
def _product(
    integers: tl.tensor_descriptor,
    weight: tl.tensor_descriptor,
    largest: tl.tensor,
    scales: tl.tensor,
    out: tl.tensor_descriptor,
    count: tl.tensor,
    WIDTH: tl.constexpr,
    DEPTH: tl.constexpr,
    GATES: tl.constexpr,
    ADDS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    STEP: tl.constexpr,
    BAND: tl.constexpr,
) -> None:
    # A gated tile holds the same columns of the gate and of the up projection, side by side.
    OWN: tl.constexpr = COLUMNS // 2 if GATES else COLUMNS
    across: tl.constexpr = WIDTH // OWN
    tile = tl.program_id(0)
    band_top = tile // (BAND * across) * BAND
    band_height = tl.minimum(tl.cdiv(count, ROWS) - band_top, BAND)
    tile %= BAND * across
    top, left = (band_top + tile % band_height) * ROWS, tile // band_height * OWN

    sums = tl.zeros((ROWS, COLUMNS), tl.int32)
    for depth in range(0, DEPTH, STEP):
        if GATES:
            weights = weight.load([0, left, depth]).reshape(COLUMNS, STEP)
        else:
            weights = weight.load([left, depth])
        sums = tl.dot(integers.load([top, depth]), weights.T, sums, out_dtype=tl.int32)

    rows, columns = top + tl.arange(0, ROWS), left + tl.arange(0, OWN)
    values = sums.to(tl.float32) * tl.load(largest + rows, rows < count)[:, None]
    if GATES:
        gate, up = values.reshape(ROWS, 2, OWN).permute(0, 2, 1).split()
        values = swiglu(gate * tl.load(scales + columns), up * tl.load(scales + WIDTH + columns))
    else:
        values *= tl.load(scales + columns)
    if ADDS:
        out.atomic_add([top, left], values.to(out.dtype))
    else:
        out.store([top, left], values.to(out.dtype))


def multiply(
    integers: Tensor,
    largest: Tensor,
    weight: Tensor,
    scales: Tensor,
    out: Tensor,
    tile: Tile,
    *,
    adds: bool = False,
) -> Tensor:
    """Writes the product to `out`, or adds it. If `out` is half as wide, it gets SwiGLU of it."""
    (count, depth), width = integers.shape, out.shape[1]
    gates = width < len(weight)
    if gates:
        shape, block = (2, width, depth), [2, tile.columns // 2, tile.depth]
        weights = TensorDescriptor.from_tensor(weight.view(shape), block)
    else:
        weights = TensorDescriptor.from_tensor(weight, [tile.columns, tile.depth])
    rows = TensorDescriptor.from_tensor(integers, [tile.rows, tile.depth])
    outs = TensorDescriptor.from_tensor(out, [tile.rows, tile.columns // (1 + gates)])
    _product[-(-count // tile.rows) * (len(weight) // tile.columns),](
        *(rows, weights, largest, scales, outs, count, width, depth, gates, adds),
        *(tile.rows, tile.columns, tile.depth, tile.band),
        num_warps=tile.warps,
        num_stages=tile.stages,
    )
    return out
