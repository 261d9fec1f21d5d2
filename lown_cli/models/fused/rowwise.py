"""What happens to each row between two products, in one trip through memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from lown_cli.models.int8 import GROUP, LEVELS

_GATE_COLUMNS = 2048


@triton.jit
def _rotate(
    qkv: tl.tensor, cos: tl.tensor, sin: tl.tensor, HEADS: tl.constexpr, HALF: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64)
    pairs = tl.arange(0, HALF)[None, :]
    # Queries and keys lie side by side, so they are rotated as twice as many heads.
    firsts = qkv + (row * 3 * HEADS + tl.arange(0, 2 * HEADS)[:, None]) * 2 * HALF + pairs
    first, second = tl.load(firsts).to(tl.float32), tl.load(firsts + HALF).to(tl.float32)
    cosines = tl.load(cos + row * 2 * HALF + HALF + pairs).to(tl.float32)
    sines = tl.load(sin + row * 2 * HALF + HALF + pairs).to(tl.float32)
    tl.store(firsts, first * cosines - second * sines)
    tl.store(firsts + HALF, second * cosines + first * sines)


def rotate_in_place(qkv: Tensor, cos: Tensor, sin: Tensor) -> None:
    """`qkv` is rows x 3 x heads x head width."""
    rows, _, heads, head_width = qkv.shape
    _rotate[rows,](qkv, cos, sin, heads, head_width // 2)


@triton.jit
def swiglu(gate: tl.tensor, up: tl.tensor) -> tl.tensor:
    return gate * tl.sigmoid(gate) * up


@triton.jit
def _gate(
    gate_up: tl.tensor, hidden: tl.tensor, WIDTH: tl.constexpr, COLUMNS: tl.constexpr
) -> None:
    pieces: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    row = (tl.program_id(0) // pieces).to(tl.int64)
    columns = tl.program_id(0) % pieces * COLUMNS + tl.arange(0, COLUMNS)
    is_real, gates = columns < WIDTH, gate_up + row * 2 * WIDTH + columns
    gate, up = tl.load(gates, is_real), tl.load(gates + WIDTH, is_real)
    tl.store(hidden + row * WIDTH + columns, swiglu(gate.to(tl.float32), up), is_real)


def gated(gate_up: Tensor) -> Tensor:
    rows, width = gate_up.shape[0], gate_up.shape[1] // 2
    hidden = gate_up.new_empty(rows, width)
    _gate[rows * -(-width // _GATE_COLUMNS),](gate_up, hidden, width, _GATE_COLUMNS)
    return hidden


@triton.jit
def _quantise(
    x: tl.tensor,
    gains: tl.tensor,
    eps: tl.tensor,
    hadamard: tl.tensor,
    integers: tl.tensor,
    largest: tl.tensor,
    WIDTH: tl.constexpr,
    GROUPS: tl.constexpr,
    GROUP: tl.constexpr,
    LEVELS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    channels = tl.arange(0, GROUP)
    columns = tl.arange(0, GROUPS)[:, None] * GROUP + channels
    is_real = columns < WIDTH
    values = tl.load(x + row * WIDTH + columns, is_real, 0.0)
    if gains is not None:
        wide = values.to(tl.float32)
        wide *= tl.rsqrt(tl.sum(wide * wide) / WIDTH + eps)
        values = (wide * tl.load(gains + columns, is_real, 0.0)).to(values.dtype)
    rotated = tl.dot(values, tl.load(hadamard + channels[:, None] * GROUP + channels))
    # Compared as bits, since a maximum of floats would pass over NaN and so hide an overflow.
    top = tl.max(tl.abs(rotated).to(tl.int32, bitcast=True)).to(tl.float32, bitcast=True)
    # Near 2**23 a float32 holds only whole numbers, so this rounds into the lowest byte.
    levels = rotated * (LEVELS / tl.maximum(top, 1e-30)) + 1.5 * 2**23
    tl.store(integers + row * WIDTH + columns, levels.to(tl.int32, bitcast=True), is_real)
    tl.store(largest + row, top)


def quantised(
    x: Tensor, hadamard: Tensor, norm: nn.RMSNorm | None, warps: int = 4
) -> tuple[Tensor, Tensor]:
    """The normalised and rotated rows as integers, and each one's largest magnitude."""
    rows, width = x.shape
    integers, largest = x.new_empty(x.shape, dtype=torch.int8), x.new_empty(rows, dtype=torch.float)
    groups = max(16, 1 << (width // GROUP - 1).bit_length())
    gains, eps = (norm.weight, norm.eps) if norm else (None, None)
    _quantise[rows,](
        x, gains, eps, hadamard, integers, largest, width, groups, GROUP, LEVELS, num_warps=warps
    )
    return integers, largest
