"""`lown doctor`, on a narrow model and with no processes of its own, and then its isolation."""

import json
import os
import time
from dataclasses import replace
from functools import partial

import pytest

from lown_cli import LownError
from lown_cli.bench import doctor, trial
from lown_cli.bench.isolation import isolated
from tests.engine.test_eight_bit import needs_int8

DOCTOR = ("doctor", "--device", "cpu", "--dtype", "bfloat16")


@pytest.fixture
def spoil(monkeypatch, narrow):
    """Takes a function that is given each path and its outcome, and returns the outcome to use."""
    monkeypatch.setattr(trial, "CHARTS", 10)

    def install(change):
        def run(work, _):
            path = work.args[0]
            OUTCOMES[path] = OUTCOMES.get(path) or work()
            return change(path, OUTCOMES[path])

        monkeypatch.setattr(doctor, "isolated", run)

    return install


OUTCOMES = {}


@needs_int8
@pytest.mark.parametrize(("seconds", "advice"), [(0.5, ["--int8"]), (0.99, [])])
def test_a_path_is_recommended_if_it_is_right_and_clearly_faster(lown, spoil, seconds, advice):
    spoil(lambda path, outcome: replace(outcome, seconds=seconds if path.tuning.int8 else 1))
    report = json.loads(lown(*DOCTOR, "--json").stdout)
    assert [row["status"] for row in report["paths"]] == ["right", "right"]
    assert all(row["logit_error"] > 0 for row in report["paths"])
    assert report["fastest_flags"] == [*report["flags"], *advice]


@needs_int8
def test_a_path_that_crashes_fails_only_its_row(lown, spoil):
    def crash(path, outcome):
        if path.tuning.int8:
            raise LownError("It crashed.")
        return outcome

    spoil(crash)
    text = lown(*DOCTOR).stdout
    assert "--int8: It crashed." in text and "torch: " in text
    assert "is right here" in text and "Faster" not in text


@pytest.mark.parametrize("field", ["logits", "answers"])
def test_a_wrong_default_path_gives_status_1(lown, spoil, field):
    def reverse(path, outcome):
        wrong = replace(outcome, **{field: getattr(outcome, field)[::-1]})
        return outcome if path.dtype == "float32" else wrong

    spoil(reverse)
    report = json.loads(lown(*DOCTOR, "--json", status=1).stdout)
    assert (report["paths"][0]["status"], report["fastest_flags"]) == ("wrong", None)


@pytest.mark.parametrize(
    ("work", "seconds", "message"),
    [
        (partial(os._exit, 7), 120, "crashed, with exit status 7"),
        (partial(int, "x"), 120, "ValueError: invalid literal"),
        (partial(time.sleep, 600), 0.1, "did not finish"),
    ],
)
def test_each_way_of_failing_in_isolation_is_an_error(work, seconds, message):
    with pytest.raises(LownError, match=message):
        isolated(work, seconds)


def test_isolated_work_runs_in_another_process():
    assert isolated(os.getppid, 120) == os.getpid()
