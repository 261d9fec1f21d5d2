"""Real Ray with two CPU workers, inside a network namespace that has nothing but loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch

from lown_cli.models.int8 import why_not_int8
from tests.support import (
    LOWN,
    ROOT,
    charts,
    essence,
    has_ended,
    read_jsonl,
    wait_until,
    write_jsonl,
)

ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]
LOOPBACK_IN_PROC = ("0100007F", "0000000000000000FFFF00000100007F", "0" * 24 + "01000000")
COUNT = 300


@pytest.fixture(autouse=True)
def needs_ray_and_a_namespace():
    pytest.importorskip("ray")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("cannot make a network namespace")


def start(command, home, stdout=None, **environment):
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {"HOME": str(home)} | environment
    return subprocess.Popen(
        [*ISOLATED, *map(str, command)],
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        cwd=ROOT,
    )


def listening_addresses(pid):
    tables = (Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if row[3] == "0A"}


def test_killing_a_worker_loses_and_repeats_nothing(tmp_path, demo):
    source, out = write_jsonl(tmp_path / "in.jsonl", charts(COUNT)), tmp_path / "out.jsonl"
    (rule := tmp_path / "rule.py").write_text(
        "from lown_cli.decoding.lown import Lown\n"
        "print('noise')\nrule = lambda slots: Lown().decode(slots)"
    )
    command = [*LOWN, "answer", source, "--model", "demo", "--device", "cpu", "--workers", 2]
    # On standard output, where Ray would print its own notice of the death.
    with out.open("w") as stdout:
        process = start([*command, "--decoder", f"{rule}:rule"], tmp_path, stdout)
    wait_until(lambda: process.poll() is not None or (out.exists() and out.stat().st_size > 10_000))
    assert process.poll() is None, process.communicate()[1]
    family = psutil.Process(process.pid).children(recursive=True)
    workers = [
        child for child in family if child.cmdline()[:1] and "ray::Worker" in child.cmdline()[0]
    ]
    assert len(workers) == 2
    workers[0].kill()

    assert set() < listening_addresses(process.pid) <= set(LOOPBACK_IN_PROC)
    # The process that would ask cloud metadata addresses has a home of ours that stops it.
    [server] = [child for child in family if "gcs_server" in child.name()]
    home = Path(server.environ()["HOME"])
    assert home != tmp_path
    assert (home / "ray_bootstrap_config.yaml").exists()

    stderr = process.communicate()[1]
    assert process.returncode == 0, stderr
    assert "A worker died" in stderr
    assert list(map(essence, read_jsonl(out))) == list(map(essence, demo.answer(charts(COUNT))))
    wait_until(lambda: all(map(has_ended, family)))
    assert not (tmp_path / ".ray").exists()


def test_an_existing_cluster_at_8_bits(tmp_path, model_of):
    int8 = why_not_int8(torch.device("cpu")) is None
    demo = model_of("demo", int8=int8)
    records = [*charts(30), {"image": "gone.png", "question": "?"}]
    source, out = write_jsonl(tmp_path / "in.jsonl", records), tmp_path / "out.jsonl"
    host = (
        "import ray, subprocess, sys; "
        "cluster = ray.init('local', num_cpus=2, num_gpus=0, include_dashboard=False); "
        "sys.exit(subprocess.call([*sys.argv[1:], '--ray', cluster['gcs_address']]))"
    )
    command = [
        sys.executable,
        "-c",
        host,
        *LOWN,
        "answer",
        source,
        "--model",
        "demo",
        "--workers",
        2,
        "--out",
        out,
        *["--int8"] * int8,
    ]
    process = start(
        command,
        tmp_path,
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN="test",
    )
    stderr = process.communicate()[1]
    assert process.returncode == 1, stderr
    assert [(each["id"], each["answer"], each["settings"]) for each in read_jsonl(out)[:30]] == [
        (each["id"], each["answer"], each["settings"]) for each in demo.answer(charts(30))
    ]
    assert "no such file" in read_jsonl(out)[30]["error"]
