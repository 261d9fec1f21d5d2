"""Moving data to the device, and timing it, without making the host wait."""

import time
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor

Mark = float | torch.cuda.Event


def using(device: torch.device) -> AbstractContextManager[object]:
    """Makes a card this thread's current one, which is the card that torch picks kernels for."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def to_device(values: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def mark(device: torch.device) -> Mark:
    """The moment at which the device finishes what it has been given so far."""
    if device.type != "cuda":
        return time.perf_counter()
    event = torch.cuda.Event(enable_timing=True)
    event.record(torch.cuda.current_stream(device))
    return event


def seconds_between(start: Mark, end: Mark) -> float:
    if isinstance(start, float) and isinstance(end, float):
        return end - start
    assert isinstance(start, torch.cuda.Event) and isinstance(end, torch.cuda.Event)
    end.synchronize()
    return start.elapsed_time(end) / 1000
