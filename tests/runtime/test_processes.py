"""The command as a real process: pipes, signals, a full disk and dying workers."""

import json
import os
import pty
import resource
import signal
from pathlib import Path
from random import Random

import psutil
import pytest

from lown_cli import Model
from lown_cli.runtime import media_process
from tests.support import (
    SAMPLES,
    charts,
    essence,
    has_ended,
    read_jsonl,
    spawn,
    wait_until,
    write_jsonl,
)

COUNT = 300


@pytest.fixture(scope="module")
def expected(model_of):
    return list(map(essence, model_of("demo").answer(charts(COUNT))))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def start(tmp_path, out):
    # Each file differs after its last pixel, so that no record can reuse another's answer.
    records = charts(COUNT)
    for record in records:
        copy = tmp_path / f"{record['id']}.png"
        copy.write_bytes(Path(record["image"]).read_bytes() + record["id"].encode())
        record["image"] = str(copy)
    source = write_jsonl(tmp_path / "in.jsonl", records)
    return lambda **options: spawn(
        "answer", source, "--model", "demo", "--device", "cpu", "--out", out, **options
    )


def lines_in(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def finish(process, status=0):
    stderr = process.communicate()[1]
    assert process.returncode == status, stderr
    assert "Traceback" not in stderr
    return stderr


def test_a_run_survives_every_way_of_being_stopped(start, out, expected):
    rng, kept = Random(0), b""
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        # A background job of a shell ignores SIGINT, and its children would inherit that.
        process = start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        goal = lines_in(out) + rng.randint(1, 40)
        wait_until(lambda goal=goal: lines_in(out) >= goal)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        stderr = finish(process, -stop if stop == signal.SIGKILL else 128 + stop)
        assert ("FULL passes" in stderr) == (stop != signal.SIGKILL)
        assert workers
        wait_until(lambda workers=workers: all(map(has_ended, workers)))
        assert out.read_bytes().startswith(kept)
        kept = out.read_bytes().rpartition(b"\n")[0]
    finish(start())
    assert out.read_bytes().startswith(kept)
    assert list(map(essence, read_jsonl(out))) == expected


def test_a_full_disk_leaves_whole_lines_to_resume_from(start, out, expected):
    process = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert "Results already written are kept" in finish(process, 2)
    assert 0 < len(read_jsonl(out)) < COUNT
    finish(start())
    assert list(map(essence, read_jsonl(out))) == expected


def test_a_second_run_is_refused_and_a_killed_media_worker_costs_nothing(start, out, expected):
    first = start()
    wait_until(lambda: lines_in(out))
    first.send_signal(signal.SIGSTOP)
    assert "Another run is writing" in finish(start(), 2)
    for worker in psutil.Process(first.pid).children():
        worker.kill()
    first.send_signal(signal.SIGCONT)
    finish(first)
    assert list(map(essence, read_jsonl(out))) == expected


def test_a_pipe_is_answered_line_by_line_and_ends_quietly_when_its_reader_leaves():
    with spawn("answer", "--model", "demo") as process:
        for record in charts(3):
            print(json.dumps(record), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == record["id"]
        process.stdout.close()
        print(json.dumps(record), file=process.stdin, flush=True)
        assert process.wait() == 128 + signal.SIGPIPE
        _device, notice = process.stderr.read().splitlines()
        assert "knows only its own" in notice


def test_a_terminal_for_input_gets_the_usage():
    ours, theirs = pty.openpty()
    assert "Usage: lown answer" in finish(spawn("answer", stdin=theirs), 2)
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("args", [["--help"], ["answer", "-", "--keep", "0.5"], ["compare", "-h"]])
def test_help_and_usage_errors_import_nothing_heavy(args):
    stderr = spawn(*args, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).communicate()[1]
    imported = {line.split("|")[-1].strip() for line in stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"torch", "numpy", "PIL", "huggingface_hub", "rich"}


@pytest.fixture
def with_faulty(tmp_path, monkeypatch):
    """Media workers in which the named function hangs or crashes."""

    def install(module, function, fault):
        patch = f"import os, time, {module} as m; m.{function} = lambda *_, **__: {fault}; "
        monkeypatch.setattr(media_process, "WORKER_PROGRAM", patch + media_process.WORKER_PROGRAM)
        return Model("demo")

    return install


def test_a_clip_that_hangs_decord_goes_to_pyav(with_faulty, monkeypatch):
    pytest.importorskip("decord")
    monkeypatch.setattr("lown_cli.limits.DECORD_SECONDS", 0.2)
    with with_faulty("lown_cli.media.video.clips", "read_with_decord", "time.sleep(600)") as model:
        [result] = model.answer(read_jsonl(SAMPLES / "clips.jsonl")[:1], media_root=SAMPLES)
    assert result["media"][0]["reader"] == "pyav"
    assert result["input"]["reference"] in result["answer"]


@pytest.mark.parametrize(
    ("fault", "cause"), [("time.sleep(600)", "deadline"), ("os._exit(3)", "died")]
)
def test_a_file_that_hangs_or_kills_its_reader_fails_alone(with_faulty, monkeypatch, fault, cause):
    monkeypatch.setattr("lown_cli.limits.MEDIA_SECONDS", 2)
    clip = {"video": SAMPLES / "clips/clip-01.mp4", "question": "What moves?"}
    with with_faulty("lown_cli.media.video.clips", "read_clip", fault) as model:
        failed, answered = model.answer([clip, *charts(1)], video_reader="pyav")
    assert cause in failed["error"]
    assert "clip-01.mp4" in failed["error"]
    assert answered["input"]["reference"] in answered["answer"]
