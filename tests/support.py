"""Paths and small helpers that many tests share."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
PARITY = DATA / "parity"
SAMPLES = ROOT / "sample_inputs"
FAMILIES = ("llada-v", "lavida", "vidlada")
LOWN = [sys.executable, "-m", "lown_cli"]


def parse_jsonl(text):
    return [json.loads(line) for line in text.split("\n") if line]


def read_jsonl(path):
    return parse_jsonl(Path(path).read_text())


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def cases(family):
    return read_jsonl(PARITY / family / "cases.jsonl")


def charts(count=20):
    """Sample records with absolute paths. Past twenty they repeat, under new ids."""
    samples = read_jsonl(SAMPLES / "charts.jsonl")
    chosen = (samples[index % len(samples)] for index in range(count))
    return [
        record | {"id": f"q{index}", "image": str(SAMPLES / record["image"])}
        for index, record in enumerate(chosen)
    ]


def essence(result):
    """What must not depend on batching, order or timing."""
    keys = ("id", "answer", "finish", "full_passes", "text_only_passes", "flops", "trace", "error")
    return {key: result[key] for key in keys if key in result}


def spawn(*args, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*LOWN, *map(str, args)], text=True, cwd=ROOT, **(pipes | options))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
