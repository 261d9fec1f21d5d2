import re
import time

import pytest

from lown_cli.results.looping import loops
from lown_cli.runtime import media_process
from tests.support import SAMPLES, charts, write_jsonl


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A red red, red RED bar.", True),
        ("It is on the table, on the table, on the table.", True),
        ("这是一只猫一只猫一只猫", True),
        ("Very, very, very good.", False),
        ("It costs 1000000000 dollars.", False),
        ("The cat sat on the mat, and the dog sat on the rug by the door.", False),
        ("", False),
    ],
)
def test_looping(text, expected):
    assert loops(text) == expected


def test_a_log_gets_lines_of_progress(lown, tmp_path, monkeypatch):
    monkeypatch.setattr("lown_cli.commands.progress.LOG_SECONDS", 0.01)
    monkeypatch.setattr("lown_cli.results.summary.loops", lambda _: bool(time.sleep(0.02)))
    stderr = lown("answer", write_jsonl(tmp_path / "in.jsonl", charts(9)), "--model", "demo").stderr
    assert re.search(r"\d of 9 items, [\d.,]+ items/s, about .* left\n", stderr)


def test_the_summary_says_when_the_model_waited_for_media(lown, monkeypatch):
    slow = (
        "import time, lown_cli.models.views as v; clip = v.clip; "
        "v.clip = lambda frames: time.sleep(1.2) or clip(frames); "
    )
    monkeypatch.setattr(media_process, "WORKER_PROGRAM", slow + media_process.WORKER_PROGRAM)
    monkeypatch.setattr("lown_cli.results.summary._STARVED_SHARE", 0)
    stderr = lown("video", SAMPLES / "clips/clip-01.mp4", "--model", "demo").stderr
    assert re.search("The model waited for media for .* --key-frames", stderr)
