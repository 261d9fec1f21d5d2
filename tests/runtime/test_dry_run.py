import re

from hypothesis import given, settings
from hypothesis import strategies as st

from lown_cli import Model
from lown_cli.inputs.record import Record
from lown_cli.runtime.dry_run import DryRun
from lown_cli.runtime.work import work_for
from tests.support import DATA, charts, parse_jsonl, write_jsonl


def test_it_lists_what_would_fail_and_loads_and_writes_nothing(lown, tmp_path, forbid_loading):
    forbid_loading()
    good = charts(1)[0]
    bad = [
        {"image": str(DATA / "inputs/truncated.jpg")},
        {"question": "bar " * 20_000},
        {"image": "gone"},
    ]
    source = write_jsonl(tmp_path / "in.jsonl", [good, *(good | each for each in bad), good])
    options = ("--dry-run", "--sidecar-replace", "--sidecar", "--out", tmp_path / "out.jsonl")
    outcome = lown("answer", source, "--model", "demo", *options, status=1)
    errors = [result["error"] for result in parse_jsonl(outcome.stdout)]
    for cause, error in zip(
        ("truncated", "past this model's limit", "no such file"), errors, strict=True
    ):
        assert cause in error
    assert "[171 visual rows]Which bar is highest?<|eot_id|>" in outcome.stderr
    assert re.search(r"Visual rows +│ +342 ", outcome.stderr)
    assert list(tmp_path.iterdir()) == [source]
    assert lown("answer", source, "--model", "demo", "--dry-run", "--limit", 1).stdout == ""


ASKED = st.sampled_from(
    [
        {},
        {"length": 12, "steps": 6, "block_length": 4},
        {"length": 3, "max_length": 12},
        {"fill": "The [[a:2]] in [[b:6]]", "block_length": 3},
        {"choice": ["red", "blue"]},
    ]
)
METHOD = st.fixed_dictionaries(
    {"decoder": st.sampled_from(["lown", "baseline", "klass", "routing-only", "random"])},
    optional={
        "max_looks": st.integers(1, 3),
        "cache": st.sampled_from(["fast-dllm", "prefix"]),
        "prune": st.sampled_from(["redvtp", "zoo-prune"]),
        "max_tiles": st.just(0),
    },
)


@settings(max_examples=20)
@given(asked=ASKED, method=METHOD)
def test_no_run_costs_more_than_its_ceiling(model_of, asked, method):
    demo, records = model_of("demo"), charts(6)[3:]
    numbered = (Record(1, record, "") for record in records)
    work = work_for(numbered, demo.settings(asked | method), demo.checkpoint.config)
    estimates = list(DryRun(demo.checkpoint).run(work))
    for estimate, result in zip(estimates, demo.answer(records, **asked, **method), strict=True):
        spent = sum(each["flops"] for each in (result, *result.get("shorter_tries", [])))
        assert spent <= estimate.most_flops
        assert result["visual_tokens"] == sum(estimate.visual_rows)
        assert result["looks"] <= method.get("max_looks", 99)


def test_the_api_gives_only_the_failures(forbid_loading):
    forbid_loading()
    results = Model("demo").answer([*charts(2), {"id": "bad"}], dry_run=True)
    assert [result["id"] for result in results] == ["bad"]
