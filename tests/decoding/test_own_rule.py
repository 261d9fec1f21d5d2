import re
from pathlib import Path

import pytest

from lown_cli.decoding.lown import Lown
from tests.support import ROOT, charts, essence, parse_jsonl, write_jsonl

[EXAMPLE] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-rule.md").read_text(), re.S)


@pytest.fixture
def run(lown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = write_jsonl(Path("in.jsonl"), charts(3))

    def run(code, *options, name="my_rule.py:sure_or_look", status=0):
        Path("my_rule.py").write_text(code)
        return lown("answer", source, "--model", "demo", "--decoder", name, *options, status=status)

    return run


@pytest.mark.parametrize("name", ["my_rule.py:sure_or_look", "my_rule:sure_or_look"])
def test_the_documented_rule_works_and_what_it_prints_stays_out_of_the_results(run, name):
    results = parse_jsonl(run(EXAMPLE + "print('noise')", name=name).stdout)
    assert all(result["input"]["reference"] in result["answer"] for result in results)
    assert results[0]["settings"]["decoder"] == name


def test_a_rule_resumes_until_its_source_changes(run, forbid_loading):
    run(EXAMPLE, "--out", "out.jsonl")
    forbid_loading()
    run(EXAMPLE, "--out", "out.jsonl", name=f"{Path.cwd()}/my_rule.py:sure_or_look")
    assert (
        "decoder_source is"
        in run(EXAMPLE.replace("0.99", "0.98"), "--out", "out.jsonl", status=2).stderr
    )


def test_a_function_gets_packing_and_caches(demo):
    own = demo.answer(charts(8), decoder=lambda slots: Lown().decode(slots), cache="fast-dllm")
    assert list(map(essence, own)) == list(map(essence, demo.answer(charts(8), cache="fast-dllm")))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "yield (step.request(full=True),); 1 / 0",
            "ZeroDivisionError: division by zero (my_rule.py, line 3)",
        ),
        ("yield (step.request(full=False),)", "stopped making progress"),
        (
            "(p,) = yield (step.request(full=False),); slots.commit([], p, full=False)",
            "stopped making progress",
        ),
        ("yield from ()", "stopped making progress"),
        ("while True: yield (step.request(full=False),)", "stopped making progress"),
        ("yield (step.request(full=True),); return", "still open"),
        ("yield step.request(full=True)", "tuple of passes"),
        (
            "(p,) = yield (step.request(full=True),); slots.commit([0, 0], p, full=True)",
            "not an open slot",
        ),
        ("return 3", "must be a generator"),
    ],
)
def test_a_rules_mistake_gets_a_clear_error(run, body, message):
    code = f"def sure_or_look(slots):\n    for step in slots.steps():\n        {body}\n"
    assert all(message in result["error"] for result in parse_jsonl(run(code, status=1).stdout))


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        ("", "gone.py:rule", "No such file"),
        ("", "my_rule.py:rule", "has no function 'rule'"),
        ("def (", "my_rule.py:rule", "SyntaxError"),
        ("", "no_such_module:rule", "No module named"),
    ],
)
def test_a_rule_that_cannot_be_loaded(run, code, name, message):
    assert message in run(code, name=name, status=2).stderr


def test_a_record_cannot_name_a_rule(demo, tmp_path):
    (rule := tmp_path / "rule.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    [result] = demo.answer([charts(1)[0] | {"lown": {"decoder": f"{rule}:rule"}}])
    assert "not 'decoder'" in result["error"]
    assert list(tmp_path.iterdir()) == [rule]
