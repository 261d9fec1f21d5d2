"""Requests through the engine, without lmms-eval installed."""

import weakref

import pytest
from PIL import Image

from lown_cli import LownError
from lown_cli.evaluation.lmms.answering import Answerer, Question
from lown_cli.evaluation.lmms.arguments import read_arguments
from lown_cli.results.lines import read_results
from tests.support import charts


@pytest.fixture
def answerer(tmp_path):
    opened = []

    def start(**model_args):
        usual = {"pretrained": "demo", "device": "cpu", "results": tmp_path / "kept.jsonl"}
        opened.append(Answerer(read_arguments(usual | model_args)))
        return opened[-1]

    yield start
    for each in opened:
        each.model.close()


def request(number, record, **generation):
    return Question("task", number, record["question"], generation, lambda: [record["image"]])


def test_budgets_and_stops_share_one_stream(answerer, demo, tmp_path):
    records = charts(4)
    budgets = [{"length": 16}, {"length": 16, "stop": ["e"]}, {"length": 8}, {"length": 4}]
    replies = answerer().answer([request(n, records[n], **budgets[n]) for n in range(4)])

    for record, budget, reply in zip(records, budgets, replies, strict=True):
        [alone] = demo.answer([record | {"question": record["question"] + " /no_think"}], **budget)
        assert reply == alone["answer"].removesuffix(".").strip()
    kept = [
        (each["id"], each["settings"]["length"]) for each in read_results(tmp_path / "kept.jsonl")
    ]
    assert kept == [("task/0", 16), ("task/1", 16), ("task/2", 8), ("task/3", 4)]


def test_images_are_loaded_late_and_let_go(answerer, monkeypatch):
    monkeypatch.setattr("lown_cli.runtime.media_pool.MOST_AHEAD", 4)
    loaded, alive = [], []

    def load():
        image = Image.new("RGB", (64, 64))
        loaded.append(weakref.ref(image))
        alive.append(sum(each() is not None for each in loaded))
        return [image]

    requests = [Question("task", number, "What?", {"length": 1}, load) for number in range(60)]
    assert len(answerer(batch_size=2).answer(requests)) == len(loaded) == 60
    assert max(alive) < 30


def test_a_failure_stops_the_run(answerer):
    with pytest.raises(LownError, match=r"task/7 failed.*absent\.png.*Nothing was scored"):
        answerer().answer([request(7, {"question": "What?", "image": "absent.png"})])


def test_allowed_failures_are_shown_kept_and_empty(answerer, tmp_path, capsys):
    requests = [Question("task", 0, "What?", {}, lambda: None), request(1, charts(1)[0])]
    assert answerer(allow_failures=True).answer(requests)[0] == ""
    messages = capsys.readouterr().err
    assert "task/0 failed" in messages
    assert "1 of 2 failed" in messages
    assert ["error" in each for each in read_results(tmp_path / "kept.jsonl")] == [True, False]


def test_a_bad_budget_is_refused_before_any_task_runs(answerer, tmp_path):
    late = Question("late", 0, "What?", {"length": 4, "steps": 8}, list)
    with pytest.raises(LownError, match=r"Cannot run late\. The steps"):
        answerer().answer([request(0, charts(1)[0]), late])
    assert (tmp_path / "kept.jsonl").read_text() == ""


def test_earlier_results_are_not_replaced(answerer, tmp_path):
    (tmp_path / "kept.jsonl").write_text("earlier")
    with pytest.raises(LownError, match="is not empty"):
        answerer()
    assert (tmp_path / "kept.jsonl").read_text() == "earlier"
