"""Attention, by the fastest means for each device and size."""

import math
from collections import Counter
from contextlib import AbstractContextManager
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from lown_cli.models import cpu

_NOT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
LONG_PASS = 1024
# cuDNN builds a plan for each exact shape, which costs about what it saves in four passes. It never
# frees one, so their number is limited too.
PASSES_TO_REPAY = 4
MOST_PLANS = 512
_CPU_CHUNK_QUERIES = 512


class Kernels:
    """An engine's choice of attention kernels. `name` is the value of `--attention`."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self.name = name
        # On a GPU a call costs more than a copy does, and on a CPU it is the other way round.
        self.batches_cached_spans = device.type == "cuda"
        is_half_on_gpu = device.type == "cuda" and dtype != torch.float32
        self._has_varlen = is_half_on_gpu and torch.cuda.get_device_capability(device)[0] >= 8
        self.may_use_cudnn = is_half_on_gpu and name in ("auto", "cudnn")
        self.round_used_cudnn = False
        self._seen: Counter[tuple[int, int]] = Counter()
        self._planned: set[tuple[int, int]] = set()

    def new_round(self) -> AbstractContextManager[None]:
        """Within it, attention uses cuDNN only where `backends_for` allows."""
        self.round_used_cudnn = False
        return sdpa_kernel(_NOT_CUDNN)

    def takes_ragged(self, queries: int) -> bool:
        """Whether a span with that many queries may share one call with spans of other shapes."""
        # Longer ones are left for cuDNN, and each fills the card by itself.
        is_short = self.name == "auto" and self._has_varlen and queries < LONG_PASS
        return is_short or self.name == "varlen"

    def backends_for(self, passes: int, rows: int) -> list[SDPBackend] | None:
        """Asked once a round for each batch of whole passes. None keeps cuDNN out."""
        if not self.may_use_cudnn or rows < LONG_PASS:
            return None
        shape = passes, rows
        self._seen[shape] += passes
        has_recurred = self.name == "cudnn" or self._seen[shape] > PASSES_TO_REPAY
        if has_recurred and len(self._planned) < MOST_PLANS:
            self._planned.add(shape)
        if shape not in self._planned:
            return None
        self.round_used_cudnn = True
        # Not by `set_priority`, which when nested changes torch's order for the whole process.
        return [SDPBackend.CUDNN_ATTENTION, *(_NOT_CUDNN if self.name == "auto" else ())]


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    backends: list[SDPBackend] | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """From passes x rows x heads x head width to (passes x rows) x width."""
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    if q.is_cpu and q.dtype.itemsize == 2 and not cpu.has_units_for(q.dtype):
        wide_mask = None if mask is None else mask.float()
        attended = F.scaled_dot_product_attention(q.float(), k.float(), v.float(), wide_mask)
        attended = attended.to(q.dtype)
    elif q.is_cpu and q.dtype == torch.bfloat16 and k.shape[2] >= LONG_PASS // 2 and mask is None:
        attended = _head_by_head(q, k, v)
    elif backends:
        with sdpa_kernel(backends):
            attended = F.scaled_dot_product_attention(q, k, v, mask)
    else:
        attended = F.scaled_dot_product_attention(q, k, v, mask)
    return attended.transpose(1, 2).reshape(-1, q.shape[1] * q.shape[3])


def _head_by_head(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """On a CPU with bfloat16 units, plain products run twice as fast as the fused kernel.

    A softmax first subtracts each row's largest score, so that nothing overflows. bfloat16 has the
    range to do without that, unless scores pass about 70. Only such rows are done again with it.
    """
    passes, heads, rows, head_width = q.shape
    attended = q.new_empty(passes, rows, heads, head_width).transpose(1, 2)
    totals = q.new_empty(passes, heads, rows)
    for index, head in product(range(passes), range(heads)):
        queries = q[index, head] * (math.log2(math.e) / math.sqrt(head_width))
        keys, values = k[index, head].contiguous().T, v[index, head].contiguous()
        for first in range(0, rows, _CPU_CHUNK_QUERIES):
            chunk = slice(first, first + _CPU_CHUNK_QUERIES)
            weights = (queries[chunk] @ keys).exp2_()
            attended[index, head, chunk] = weights @ values
            totals[index, head, chunk] = weights.sum(-1)
    attended /= totals[..., None]
    is_extreme = totals.log2().abs() > 100
    for index, head in is_extreme.any(-1).nonzero().tolist():
        again = is_extreme[index, head]
        scores = q[index, head, again] / math.sqrt(head_width) @ k[index, head].T
        attended[index, head, again] = scores.softmax(-1) @ v[index, head]
    return attended
