"""How many slots each step must fill."""

from functools import lru_cache
from itertools import cycle, pairwise


@lru_cache(maxsize=256)
def quotas(length: int, steps: int, shift: float | None = None) -> tuple[int, ...]:
    if shift is None:
        return tuple(length // steps + (step < length % steps) for step in range(steps))
    filled = _shifted_curve(length, steps, shift)
    widths = [max(1, after - before) for before, after in pairwise(filled)]
    excess = sum(widths) - length
    for step in cycle(range(steps)):
        if excess == 0:
            break
        if widths[step] > 1:
            widths[step] -= 1
            excess -= 1
    return tuple(reversed(widths))


def _shifted_curve(length: int, steps: int, shift: float) -> list[int]:
    import numpy as np  # Here, since `--help` imports every rule.

    # LaViDa floors float32 values from torch.linspace, so its rounding is repeated exactly here:
    # a float32 stride, counted from the nearer end.
    index, stride = np.arange(steps + 1), float(np.float32(1) / np.float32(steps))
    is_early = index < (steps + 1) // 2
    time = np.where(is_early, index * stride, 1 - (steps - index) * stride).astype(np.float32)
    filled = np.floor(length * (shift * time / (1 + (shift - 1) * time)))
    filled[-1] = length
    return np.minimum(filled, length).astype(int).tolist()
