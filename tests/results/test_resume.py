"""An input may change in any way, and no answer is misplaced or dropped."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lown_cli.inputs.records import Entry
from lown_cli.inputs.tasks import Task
from lown_cli.models.catalog import DEMO_FOLDER
from lown_cli.results.output import open_results
from lown_cli.results.result import Reused, read_results
from lown_cli.settings.settings import Settings
from tests.support import DATA, charts, essence, read_jsonl, write_jsonl

RECORDS = st.lists(
    st.fixed_dictionaries(
        {"question": st.sampled_from("abcd")}, optional={"id": st.sampled_from([1, "x"])}
    ),
    max_size=8,
)


class Killed(Exception):
    pass


@given(
    runs=st.lists(
        st.tuples(RECORDS, st.none() | st.integers(0, 8), st.sets(st.integers(1, 8))), max_size=5
    )
)
def test_any_series_of_edited_failing_and_killed_runs(tmp_path_factory, runs):
    out, settings, paid = tmp_path_factory.mktemp("run") / "out.jsonl", Settings("m", "r", "d"), {}
    for records, killed_at, failing in runs:
        unused = list(paid.values())
        try:
            with open_results(out, settings, overwrite=False) as output:
                for number, record in enumerate(records, 1):
                    task = Task(Entry(number, record, ""), settings, trace=False, run=0)
                    result = output.reuse(task)
                    assert isinstance(result, Reused) == (record in unused)
                    if number == killed_at:
                        with out.open("ab") as file:
                            file.write(b'{"id": 1, "answ')
                        raise Killed
                    if result:
                        unused.remove(record)
                    else:
                        result = {"id": task.id, "settings": settings.as_json, "input": record}
                        if number in failing:
                            result["error"] = "failed"
                        else:
                            result |= {"answer": str(len(paid)), "media": []}
                            paid[result["answer"]] = record
                    output.write(result)
        except Killed:
            continue
        results = read_jsonl(out)
        asked = [(record.get("id", number), record) for number, record in enumerate(records, 1)]
        assert [(result["id"], result["input"]) for result in results[: len(records)]] == asked
        answers = [(result["answer"], result["input"]) for result in results if "answer" in result]
        assert sorted(answers, key=lambda pair: int(pair[0])) == list(paid.items())
        assert all("answer" in result for result in results[len(records) :])
        assert list(out.parent.iterdir()) == [out]


@pytest.fixture
def run(lown, tmp_path):
    def run(records, *options, status=0):
        source, out = write_jsonl(tmp_path / "in.jsonl", records), tmp_path / "out.jsonl"
        outcome = lown("answer", source, "--model", "demo", "--out", out, *options, status=status)
        assert outcome.stdout == ""
        return outcome.stderr if status == 2 else read_jsonl(out)

    return run


def test_a_finished_run_is_left_alone_and_loads_no_model(run, tmp_path, monkeypatch):
    records = charts(4)
    records[1]["lown"] = {"length": 14}
    first, before = run(records), (tmp_path / "out.jsonl").stat()
    monkeypatch.setattr("lown_cli.engine.start.start_engine", None)
    assert run(records, "--batch-size", 2) == first
    after = (tmp_path / "out.jsonl").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert run(records[:1:-1]) == first[:1:-1] + first[:2]


def test_failed_records_and_changed_files_are_run_again(run, tmp_path):
    samples = charts(2)
    records = [samples[0] | {"image": "a.png"}, samples[1] | {"image": "b.png"}]
    shutil.copy(samples[1]["image"], tmp_path / "a.png")
    stale, _ = run(records, status=1)
    for sample, record in zip(samples, records, strict=True):
        shutil.copy(sample["image"], tmp_path / record["image"])
    results = run(records)
    assert results[2:] == [stale]
    assert list(map(essence, results[:2])) == list(map(essence, run(samples, "--overwrite")))


def test_a_moved_collection_is_reused_but_a_lookalike_is_not(run, tmp_path):
    for folder, sample in zip("ab", charts(2), strict=True):
        (tmp_path / folder).mkdir()
        Image.open(sample["image"]).save(tmp_path / folder / "same-size.bmp")
    records = [{"image": "same-size.bmp", "question": "List the bars."}]
    [first] = run(records, "--media-root", tmp_path / "a")
    assert run(records, "--media-root", tmp_path / "b")[0]["answer"] != first["answer"]
    (tmp_path / "a").rename(tmp_path / "moved")
    assert run(records, "--media-root", tmp_path / "moved")[0] == first


@pytest.mark.parametrize("cut", [1, 2, 100])
def test_a_torn_last_line_is_mended(run, tmp_path, cut):
    first, out = run(charts(3)), tmp_path / "out.jsonl"
    out.write_bytes(out.read_bytes()[:-cut])
    results = run(charts(4))
    assert results[:2] == first[:2]
    assert [result["id"] for result in results] == ["q0", "q1", "q2", "q3"]


def test_other_settings_are_refused_by_name_but_a_moved_model_is_not(run, tmp_path):
    first = run(charts(2))
    assert 'decoder is "lown" there, "baseline" here' in run(
        charts(2), "--decoder", "baseline", status=2
    )
    assert "dtype is" in run(charts(2), "--dtype", "bfloat16", "--device", "cpu", status=2)
    assert run(charts(2), "--model", shutil.copytree(DEMO_FOLDER, tmp_path / "copy")) == first


@pytest.mark.parametrize(
    "content", ["my notes", '{"id": 1, "image": "a.png"}', '{"id": 1, "answ\n{}\n']
)
def test_any_other_file_is_left_alone(run, tmp_path, content):
    (tmp_path / "out.jsonl").write_text(content)
    assert "is not a result that lown wrote" in run(charts(1), status=2)
    assert (tmp_path / "out.jsonl").read_text() == content


def test_a_run_that_cannot_start_spares_the_file_it_would_overwrite(run, tmp_path):
    first, broken = run(charts(1)), shutil.copytree(DEMO_FOLDER, tmp_path / "broken")
    next(broken.glob("*.safetensors")).write_text("cut")
    assert "damaged" in run(charts(1), "--overwrite", "--model", broken, status=2)
    assert read_jsonl(tmp_path / "out.jsonl") == first


def test_the_input_is_never_the_output(lown, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", charts(1))
    (tmp_path / "link").symlink_to(source)
    outcome = lown(
        "answer", source, "--model", "demo", "--out", tmp_path / "link", "--overwrite", status=2
    )
    assert "is the input" in outcome.stderr
    assert read_jsonl(source) == charts(1)


def test_shards_split_the_input_and_keep_its_line_numbers(run):
    records = [{"image": record["image"], "question": record["question"]} for record in charts(7)]
    parts = [run(records, "--shard", f"{index}/3", "--overwrite") for index in range(3)]
    assert [[result["id"] for result in part] for part in parts] == [[1, 4, 7], [2, 5], [3, 6]]


def test_results_of_format_1_open_and_resume(lown, tmp_path):
    """The file was written by the first release. It must never be regenerated."""
    stored = list(read_results(DATA / "results-format-1.jsonl"))
    assert [result.get("finish") for result in stored] == ["stop", "stop", None]
    assert (
        json.loads(lown("score", DATA / "results-format-1.jsonl", "--json").stdout)["score"]
        == 2 / 3
    )
    out = Path(shutil.copy(DATA / "results-format-1.jsonl", tmp_path))
    settings = Settings(
        "demo", stored[0]["settings"]["revision"], "float32", length=16, steps=16, block_length=16
    )
    with open_results(out, settings, overwrite=False):
        pass
    assert read_jsonl(out) == stored[:2]
