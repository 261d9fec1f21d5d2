"""Products in rotated 8-bit integers, with one scale for each row of the input and of the weight.

Both are first multiplied, 64 channels at a time, by the same orthonormal Hadamard matrix. That
leaves their product as it was, but spreads an outlying channel over 64, so one scale is enough.
It needs no calibration, and an item's numbers do not depend on its neighbours'.
"""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lown_cli.models import cpu

GROUP = 64
LEVELS = 127
_CHUNK_VALUES = 2**19  # for each core: few enough to stay cached from one operation to the next
_WEIGHT_CHUNK_ROWS = 1024
# Near 2**23 a float32 holds only whole numbers. Adding this to a level rounds it, and leaves the
# level plus 128 in the lowest byte, in one operation instead of three.
_ROUNDER = 2.0**23 + 128


def _hadamard() -> Tensor:
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
    return reduce(torch.kron, [pair] * (GROUP.bit_length() - 1)) / GROUP**0.5


def _rotated(x: Tensor, hadamard: Tensor) -> tuple[Tensor, Tensor]:
    """The rotated rows, widened with zeros to whole groups, and each one's largest magnitude."""
    if spare := -x.shape[1] % GROUP:
        x = F.pad(x, (0, spare))
    rotated = (x.unflatten(1, (-1, GROUP)) @ hadamard).flatten(1)
    if rotated.is_cpu and rotated.dtype == torch.bfloat16:
        # Magnitudes are in the same order as their bits, which a CPU compares twice as fast.
        return rotated, rotated.abs().view(torch.int16).amax(1, keepdim=True).view(rotated.dtype)
    return rotated, rotated.abs().amax(1, keepdim=True)


def _levels(rotated: Tensor, largest: Tensor) -> Tensor:
    """Float32 values from -127 to 127, not yet rounded."""
    return rotated.float().mul_(LEVELS / largest.float().clamp(min=1e-30))


def _quantised_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """The integers, and what each column of an integer product is multiplied by.

    The caller then multiplies each row by the input's largest magnitude. Between the two, values
    are small enough for float16.
    """
    hadamard, integers, scales = _hadamard().to(weight.device), [], []
    for rows in weight.split(_WEIGHT_CHUNK_ROWS):
        rotated, largest = _rotated(rows.float(), hadamard)
        integers.append(_levels(rotated, largest).round_().to(torch.int8))
        scales.append(largest.flatten() / LEVELS**2)
    return torch.cat(integers), torch.cat(scales)


class Int8Linear(nn.Module):
    """In plain PyTorch, for CUDA."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.out_features = weight.shape[0]
        # cuBLAS takes only sizes that 8 divides, and more than 16 rows.
        integers, scales = _quantised_weight(F.pad(weight, (0, 0, 0, -self.out_features % 8)))
        self.weight, self.scales = nn.Buffer(integers), nn.Buffer(scales[: self.out_features])
        self.hadamard = nn.Buffer(_hadamard().to(weight))

    def forward(self, x: Tensor) -> Tensor:
        rotated, largest = _rotated(x, self.hadamard)
        integers, count = _levels(rotated, largest).round_().to(torch.int8), x.shape[0]
        if count <= 16:
            integers = F.pad(integers, (0, 0, 0, 32 - count))
        product = torch._int_mm(integers, self.weight.T)[:count, : self.out_features]
        return (product * self.scales).to(x.dtype).mul_(largest)


class PackedInt8Linear(nn.Module):
    """By oneDNN, for an x86 CPU. On a few rows it is twice as fast as `torch._int_mm`."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        integers, self._scales = _quantised_weight(weight)
        self._weight = torch.ops.onednn.qlinear_prepack(integers, [1024, integers.shape[1]])
        self._zero_points = torch.zeros(len(integers), dtype=torch.int64)
        self._width = integers.shape[1]
        is_bfloat16 = weight.dtype == torch.bfloat16 and cpu.has_units_for(weight.dtype)
        self._hadamard = _hadamard().to(torch.bfloat16 if is_bfloat16 else torch.float32)

    def forward(self, x: Tensor) -> Tensor:
        count, dtype = len(x), self._hadamard.dtype
        # oneDNN is fast only for unsigned inputs, so 128 stands for zero.
        integers = torch.empty(cpu.rounded_rows(count), self._width, dtype=torch.uint8)
        largest = torch.empty(count, 1, dtype=dtype)
        step = max(1, torch.get_num_threads() * _CHUNK_VALUES // self._width)
        for first in range(0, count, step):
            rows = slice(first, min(first + step, count))
            rotated, largest[rows] = _rotated(x[rows].to(dtype), self._hadamard)
            integers[rows] = _levels(rotated, largest[rows]).add_(_ROUNDER).view(torch.int32)
        product = torch.ops.onednn.qlinear_pointwise(
            *(integers, 1.0, 128),
            *(self._weight, self._scales, self._zero_points, None),
            *(1.0, 0, dtype, "none", [], ""),
        )
        return product[:count].mul_(largest).to(x.dtype)


def why_not_int8(device: torch.device) -> str | None:
    if device.type == "cuda":
        is_recent = torch.cuda.get_device_capability(device) >= (7, 5)
        return None if is_recent else "it needs a T4 or a later card"
    # Without these instructions it is slower than no 8 bits, and oneDNN's sums can saturate.
    features = torch.cpu.get_capabilities()
    has_units = any(map(features.get, ("avx512_vnni", "avx_vnni", "amx_int8")))
    is_usable = has_units and torch.backends.mkldnn.is_available()
    return None if is_usable else "it needs an x86 CPU with VNNI or AMX, and is slower on others"
