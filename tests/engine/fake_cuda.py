"""Lets the CUDA branches run on tensors that have only shapes, with no GPU or driver.

It checks neither values nor torch's choice of kernel.
"""

import contextlib
import ctypes
import subprocess
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

GUARD = """#include <c10/core/impl/DeviceGuardImplInterface.h>
C10_REGISTER_GUARD_IMPL(CUDA, c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::CUDA>)
"""


@cache
def load_device_guard():
    """A CPU build of torch has none for CUDA, and cannot even slice a fake tensor without one."""
    if torch.backends.cuda.is_built():
        return
    root = Path(torch.__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        build = ["g++", "-std=c++20", "-shared", "-fPIC", "-xc++", "-", f"-I{root}/include"]
        link = [f"-L{root}/lib", "-lc10", f"-Wl,-rpath,{root}/lib", "-o", f"{folder}/guard.so"]
        subprocess.run([*build, *link], input=GUARD, text=True, check=True)
        ctypes.CDLL(f"{folder}/guard.so")


class Card:
    """Counts what is asked of it. Reading a value in any way that it does not count raises."""

    def __init__(self):
        self.counts = Counter()
        self.current = None
        self.cudnn_fails = None  # or "error", or "nan"
        self._is_spoilt = False

    @contextlib.contextmanager
    def device(self, device):
        previous, self.current = self.current, device
        try:
            yield
        finally:
            self.current = previous

    def attention(self, q, k, v, attn_mask=None, **_):
        assert q.device == self.current
        self.counts["attention"] += 1
        if torch.backends.cuda.cudnn_sdp_enabled():
            self.counts["cudnn"] += 1
            self._is_spoilt = self.cudnn_fails == "nan"
            if self.cudnn_fails == "error":
                raise RuntimeError("cuDNN Frontend error: execution failed")
        if attn_mask is not None:
            assert attn_mask.dtype == q.dtype and attn_mask.device == q.device
            attn_mask = attn_mask.expand(*q.shape[:3], k.shape[2])
        return torch.ops.aten._scaled_dot_product_efficient_attention(q, k, v, attn_mask, False)[0]

    def int_mm(self, a, b):
        """With the limits of the CUDA kernel, which the fake one does not check."""
        assert a.shape[0] > 16 and a.shape[1] % 8 == b.shape[1] % 8 == 0
        assert a.is_contiguous() and b.T.is_contiguous()
        return torch.ops.aten._int_mm(a, b)

    def tolist(self, tensor):
        self.counts["waits"] += 1
        is_spoilt, self._is_spoilt = self._is_spoilt, False
        tokens, others = (
            [1001.0] * tensor.shape[1],
            [np.nan if is_spoilt else 0.5] * tensor.shape[1],
        )
        return [tokens, *[others] * (tensor.shape[0] - 1)]

    def numpy(self, tensor):
        self.counts["pruners' waits"] += 1
        return np.zeros(tensor.shape, np.float32)


def _shape_of(array):
    """torch would keep a very small array's values, and then really try to move them."""
    return torch.empty(array.shape, dtype=getattr(torch, array.dtype.name))


@contextlib.contextmanager
def fake_cuda(free=139 * 2**30, capability=(9, 0)):
    load_device_guard()
    card, event = Card(), type("Event", (), {})
    event.__init__ = event.record = event.synchronize = lambda *_, **__: None
    event.elapsed_time = lambda *_: 1.0
    with contextlib.ExitStack() as stack:
        for owner, name, value in [
            (torch.cuda, "Event", event),
            (torch.cuda, "device", card.device),
            (torch.cuda, "current_stream", lambda device=None: None),
            (torch.cuda, "_lazy_init", lambda: None),
            (torch.cuda, "get_device_capability", lambda device=None: capability),
            (torch.cuda, "mem_get_info", lambda device=None: (free, free)),
            (torch.cuda, "memory_reserved", lambda device=None: 0),
            (torch.cuda, "memory_allocated", lambda device=None: 0),
            (torch, "from_numpy", _shape_of),
            (torch, "_int_mm", card.int_mm),
            (torch.nn.functional, "scaled_dot_product_attention", card.attention),
            (torch.Tensor, "pin_memory", lambda tensor: tensor),
            (FakeTensor, "tolist", lambda tensor: card.tolist(tensor)),
            (FakeTensor, "numpy", lambda tensor: card.numpy(tensor)),
        ]:
            stack.enter_context(mock.patch.object(owner, name, value))
        stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
        yield card
