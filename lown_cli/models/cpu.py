"""Brings an x86 CPU near its ceiling."""

import ctypes
import platform

import torch
from torch import Tensor, nn

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_WIDENED_VALUES = 2**22


class PackedLinear(nn.Module):
    """oneDNN's product, on a weight laid out for it once.

    torch's own repacks a bfloat16 weight at every call, and in float32 uses MKL, which runs at half
    speed on AMD. These are the operators that its compiler would choose.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self.out_features = weight.shape[0]
        self._weight, self._bias = torch.ops.mkldnn._reorder_linear_weight(weight, 1024), bias

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        count = rows.shape[0]
        if spare := rounded_rows(count) - count:
            rows = torch.cat([rows, rows[:spare]])
        product = torch.ops.mkldnn._linear_pointwise(rows, self._weight, self._bias, "none", [], "")
        return product[:count].unflatten(0, x.shape[:-1])


def rounded_rows(count: int) -> int:
    """oneDNN builds and keeps a kernel for each row count, so round it up: by at most 1/16."""
    return count + -count % (1 << max(0, count.bit_length() - 5))


class WidenedLinear(nn.Module):
    """Keeps its weight in 16 bits and multiplies in float32, for a CPU with no 16-bit units."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__()
        self._pieces = weight.split(max(1, _WIDENED_VALUES // weight.shape[1]))
        self._bias = 0 if bias is None else bias

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float()
        product = torch.cat([wide @ piece.float().T for piece in self._pieces], dim=-1)
        return product.add_(self._bias).to(x.dtype)


def has_units_for(dtype: torch.dtype) -> bool:
    """False where an x86 CPU only imitates the dtype, many times slower than float32."""
    features = torch.cpu.get_capabilities()
    if dtype == torch.float32 or features["architecture"] != "x86_64":
        return True
    units = ("avx512_bf16", "amx_bf16") if dtype == torch.bfloat16 else ("avx512_fp16", "amx_fp16")
    return any(map(features.get, units))


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    capability = torch.backends.cpu.get_cpu_capability()
    if device.type != "cpu" or not (torch.backends.mkldnn.is_available() and "AVX" in capability):
        return False
    if dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return dtype == torch.float32


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and each layer then faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
