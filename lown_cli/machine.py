"""The cores and memory that this process may use, which a container or Slurm may limit."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    limits = [os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for group in _groups("cpu"):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    limits += _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")
    return min(limits)


def usable_memory() -> int:
    """In bytes, whether or not it is free now."""
    limits = [limit for limit, _ in _memory_limits()]
    return min([psutil.virtual_memory().total, *limits])


def free_memory() -> int:
    """In bytes. Cached files count as free, since the kernel drops them when it needs to."""
    left = [max(0, limit - used) for limit, used in _memory_limits()]
    return min([psutil.virtual_memory().available, *left])


def _memory_limits() -> Iterator[tuple[int, int]]:
    """Each limit, and how much of it is taken."""
    for group in _groups("memory"):
        for limit in _numbers(group, "memory.max", "memory.limit_in_bytes"):
            words = _words(group / "memory.stat")
            counts = dict(zip(words[::2], map(int, words[1::2]), strict=False))
            names = ("anon", "shmem") if "anon" in counts else ("total_rss", "total_shmem")
            yield limit, sum(counts.get(name, 0) for name in names)
    # Some clusters enforce these by watching the job, with no cgroup.
    by_core = [each * cores for each in _slurm("MEM_PER_CPU") for cores in _slurm("CPUS_ON_NODE")]
    for mebibytes in _slurm("MEM_PER_NODE") or by_core:
        yield mebibytes * 2**20, psutil.Process().memory_info().rss


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, in version 1 or 2."""
    for line in _words(MEMBERSHIP):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            root, own = CGROUPS / controller if controllers else CGROUPS, Path(path.lstrip("/"))
            yield from (root / each for each in (own, *own.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    return [int(word) for file in files for word in _words(group / file) if word.isdecimal()]


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _slurm(name: str) -> list[int]:
    value = os.environ.get(f"SLURM_{name}", "")
    return [int(value)] if value.isdecimal() and int(value) else []
