"""Attention with no mask, by the fastest means for each device and size."""

import math
from contextlib import AbstractContextManager

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

_ANY_SHAPE = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
LONG_QUERIES = 1024
_CPU_CHUNK_QUERIES = 1024


def without_cudnn() -> AbstractContextManager[None]:
    """cuDNN plans anew for each shape, which only a long pass can repay."""
    return sdpa_kernel(_ANY_SHAPE)


def attend(q: Tensor, k: Tensor, v: Tensor, kernel: str) -> Tensor:
    """From passes x rows x heads x head width to (passes x rows) x width."""
    is_long = q.shape[1] >= LONG_QUERIES
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    if q.is_cpu and q.dtype == torch.bfloat16 and k.shape[2] >= LONG_QUERIES // 2:
        attended = _head_by_head(q, k, v)
    elif is_long and kernel in ("auto", "cudnn"):
        with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, *_ANY_SHAPE], set_priority=kernel == "cudnn"):
            attended = F.scaled_dot_product_attention(q, k, v)
    else:
        attended = F.scaled_dot_product_attention(q, k, v)
    return attended.transpose(1, 2).reshape(-1, q.shape[1] * q.shape[3])


def _head_by_head(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """On a CPU with bfloat16 units, plain products run twice as fast as the fused kernel."""
    passes, heads, rows, head_width = q.shape
    attended = q.new_empty(passes, rows, heads, head_width).transpose(1, 2)
    for index in range(passes):
        for head in range(heads):
            queries = q[index, head] / math.sqrt(head_width)
            keys, values = k[index, head].contiguous().T, v[index, head].contiguous()
            for first in range(0, rows, _CPU_CHUNK_QUERIES):
                chunk = slice(first, first + _CPU_CHUNK_QUERIES)
                attended[index, head, chunk] = torch.softmax(queries[chunk] @ keys, -1) @ values
    return attended
