"""Limits on cores and memory, read from a made-up cgroup tree."""

from types import SimpleNamespace

import pytest

from lown_cli import machine

GIB = 2**30


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """On a machine with 64 cores, 48 of them ours, and 100 GiB free of 128."""
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(48), raising=False)
    monkeypatch.setattr("os.environ", {})
    memory = SimpleNamespace(total=128 * GIB, available=100 * GIB)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


NO_LIMITS = {"own": "0::/", "cpu.max": "max 100000", "memory.max": "max"}
VERSION_2 = {
    "own": "0::/job/step",
    "job/cpu.max": "250000 100000",
    "job/memory.max": 16 * GIB,
    "job/memory.stat": f"anon {3 * GIB}\nfile {12 * GIB}\nshmem {GIB}",
    "job/step/memory.max": "max",
}
# In a container, the folder that the process names is mounted as the root.
VERSION_1 = {
    "own": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/",
    "cpu/cpu.cfs_quota_us": 300000,
    "cpu/cpu.cfs_period_us": 100000,
    "memory/memory.limit_in_bytes": 16 * GIB,
    "memory/memory.stat": f"rss 1\ntotal_cache {9 * GIB}\ntotal_rss {4 * GIB}",
}
VERSION_1_UNLIMITED = VERSION_1 | {
    "cpu/cpu.cfs_quota_us": -1,
    "memory/memory.limit_in_bytes": 2**63,
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        *((files, (48, 128, 100)) for files in ({}, NO_LIMITS, VERSION_1_UNLIMITED)),
        *((files, (3, 16, 12)) for files in (VERSION_1, VERSION_2)),
    ],
)
def test_the_tightest_limit_counts(cgroups, files, expected):
    cgroups(files)
    found = machine.usable_cores(), machine.usable_memory() / GIB, machine.free_memory() / GIB
    assert found == expected


@pytest.mark.parametrize("memory", [{"SLURM_MEM_PER_NODE": "8192"}, {"SLURM_MEM_PER_CPU": "1024"}])
def test_slurms_limits_count_without_a_cgroup(cgroups, monkeypatch, memory):
    monkeypatch.setattr("os.environ", {"SLURM_CPUS_ON_NODE": "8", **memory})
    assert (machine.usable_cores(), machine.usable_memory()) == (8, 8 * GIB)
    assert machine.free_memory() < 8 * GIB
