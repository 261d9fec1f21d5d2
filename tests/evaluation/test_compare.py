import json
import shlex
import shutil
import subprocess
import weakref
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lown_cli.engine import start
from lown_cli.evaluation.measures import average, paired_interval
from lown_cli.evaluation.methods import EVERY_METHOD
from lown_cli.evaluation.metrics import similarity
from lown_cli.evaluation.verdict import Candidate, verdict
from tests.engine.test_eight_bit import needs_int8
from tests.support import SAMPLES, charts, essence, parse_jsonl, read_jsonl, write_jsonl


@pytest.fixture
def compare(lown, tmp_path):
    def compare(*options, inputs=None, status=0):
        paths = [
            write_jsonl(tmp_path / f"in{n}.jsonl", records) if type(records) is list else records
            for n, records in enumerate(inputs or [charts(12)])
        ]
        outcome = lown(
            "compare",
            *paths,
            "--model",
            "demo",
            "--out",
            tmp_path / "runs",
            "--json",
            *options,
            status=status,
        )
        return outcome.stderr if status == 2 else json.loads(outcome.stdout)

    return compare


def total(row, key):
    return sum(result[key] for result in read_jsonl(row["file"]))


def test_the_default_is_baseline_against_lown_and_it_resumes(compare, forbid_loading):
    report = compare()
    baseline, ours = report["results"]
    assert (baseline["setting"], baseline["flops_ratio"], baseline["relative_quality"]) == (
        "baseline",
        1,
        100,
    )
    assert (ours["setting"], ours["metric"], ours["items"]) == ("lown", "contains", 12)
    assert ours["flops_ratio"] == pytest.approx(total(ours, "flops") / total(baseline, "flops"))
    assert ours["full_passes"] == pytest.approx(total(ours, "full_passes") / 12)
    forbid_loading()
    assert compare() == report


def test_without_references_the_score_is_similarity(compare):
    records = [record | {"reference": None} for record in charts(12)]
    baseline, blind = compare("--setting", "periodic period=99", inputs=[records])["results"]
    pairs = zip(read_jsonl(baseline["file"]), read_jsonl(blind["file"]), strict=True)
    assert (blind["metric"], baseline["score"]) == ("similarity", 1)
    alike = [similarity(a["answer"], b["answer"]) for a, b in pairs]
    assert alike.count(1) / 12 < blind["score"] == pytest.approx(sum(alike) / 12)


def test_every_method_runs_and_random_looks_as_often_as_lown(compare):
    rows = compare("--all", "--steps", 16, inputs=[charts(20)])["results"]
    assert len(rows) == 1 + len(EVERY_METHOD)
    assert not any(row["failed"] for row in rows)
    [random] = [row for row in rows if row["setting"].startswith("random rate=")]
    assert random["full_passes"] == pytest.approx(rows[1]["full_passes"], rel=0.3)


def test_a_rival_gets_its_cheapest_setting_that_matches_lowns_flops(compare):
    sweeps = ("--rival", "periodic period=1,2,99", "--rival", "periodic period=50,99")
    _, ours, enough, short = compare(*sweeps)["results"]
    assert enough["setting"] == "periodic period=2 (rival)"
    assert enough["flops_ratio"] >= ours["flops_ratio"] > short["flops_ratio"]
    assert "below LOWN's FLOPs" in short["setting"]


def test_several_inputs_are_averaged_and_failures_count_as_wrong(compare):
    report = compare(inputs=[charts(3), [*charts(3), {"reference": "red"}]], status=1)
    assert [row["score"] for row in report["results"]] == [1, 1, 0.75, 0.75]
    assert [row["relative_quality"] for row in report["averages"]] == [100, 100]


def test_capping_keeps_a_gain_from_hiding_a_loss():
    rows = [
        {"relative_quality": quality, "flops_ratio": 0.5, "time_ratio": None}
        for quality in (110, 90)
    ]
    assert list(average(rows).values()) == [100, 95, 0.5, None]


def test_the_interval_is_near_the_normal_one_on_many_items():
    differences = np.repeat([-1.0, 0, 1], [300, 9600, 100])
    half = 1.96 * differences.std() / 100
    assert paired_interval(differences) == pytest.approx([-0.02 - half, -0.02 + half], abs=4e-4)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("lwon", "--decoder must be"),
        ("lown keep=0.5", "needs --prune"),
        ("periodic period=2,3", "only --rival"),
        ("lown max-looks 2", "write max-looks=VALUE"),
        ("lown klass", "a second time"),
        ("lown int8 fp8", "not both"),
        ("lown int8=maybe", "true or false"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_runs(compare, tmp_path, setting, message):
    assert message in compare("--setting", setting, status=2)
    assert not (tmp_path / "runs").exists()


def test_a_missing_key_and_an_unfit_device_are_refused_before_loading(
    compare, forbid_loading, monkeypatch
):
    monkeypatch.setattr(start, "why_not_fp8", lambda *_: "it is too old")
    forbid_loading()
    assert "has a 'lable'" in compare("--reference-key", "lable", status=2)
    assert "it is too old" in compare("--fp8", status=2)


def test_records_that_all_agree_prove_no_more_than_the_rule_of_three():
    assert paired_interval(np.zeros(60)) == [-3 / 60, 3 / 60]
    assert paired_interval(np.zeros(10), can_gain=False) == [-3 / 10, 0]


def candidate(name, time, *intervals):
    row = {"time_ratio": time, "flops_ratio": 1, "relative_quality": 100, "score": 0.8}
    return Candidate({"decoder": name}, [row | {"difference_interval": each} for each in intervals])


NEAR, UNSURE, WORSE = (-0.03, 0.01), (-0.2, 0.1), (-0.5, -0.3)


@pytest.mark.parametrize(
    ("others", "best", "words"),
    [
        ([("a", 0.5, NEAR), ("b", 0.3, NEAR), ("c", 0.1, WORSE)], "b", "at 0.30 of its time"),
        ([("a", 0.5, NEAR), ("b", 0.3, UNSURE)], "a", "More records could tell whether b"),
        ([("a", 0.5, UNSURE), ("b", 0.3, WORSE)], None, "too few records"),
        ([("a", 1.5, UNSURE)], None, "too few records"),
        ([("a", 1.5, NEAR), ("b", 0.3, WORSE)], "baseline", "No faster setting"),
        ([("a", 0.5, NEAR, WORSE)], "baseline", "No faster setting"),
    ],
)
def test_the_verdict(others, best, words):
    candidates = [candidate(*each) for each in [("baseline", 1, (0, 0)), *others]]
    method, reason = verdict(candidates, 0.05)
    assert method == (best and {"decoder": best})
    assert words in reason


def test_a_metric_that_fails_even_the_baseline_gives_no_recommendation(compare):
    report = compare("--metric", "exact", "--tolerance", 1, "--limit", 1)
    assert report["recommended"] is None
    assert "scores only 0.0%" in report["verdict"]
    assert "--tolerance must be" in compare("--tolerance", "nan", status=2)


def test_few_records_give_no_recommendation(compare):
    report = compare("--limit", 3)
    assert (report["results"][1]["items"], report["recommended"]) == (3, None)
    assert "too few records" in report["verdict"]


@needs_int8
def test_the_printed_flags_give_the_recommended_answers(compare, lown, tmp_path, monkeypatch):
    monkeypatch.setattr(Candidate, "time", property(lambda self: self.rows[0]["flops_ratio"]))
    options = (
        *("--setting", "threshold cache=fast-dllm max-tiles=1 int8", "--steps", 8, "--limit", 2),
        *("--prompt", "It's\n{question}", "--stop", r"\n", "--tolerance", 1),
    )
    report = compare(*options)
    flags, source = report["recommended"]["flags"], tmp_path / "in0.jsonl"
    assert report["recommended"]["setting"] == "threshold cache=fast-dllm max-tiles=1 int8"
    again = parse_jsonl(lown("answer", *flags, source, "--trace", "--limit", 2).stdout)
    for result, stored in zip(again, read_jsonl(report["results"][1]["file"]), strict=True):
        assert (essence(result), result["settings"]) == (essence(stored), stored["settings"])
    table = lown("compare", source, "--model", "demo", "--out", tmp_path / "runs", *options).stdout
    pasted = subprocess.check_output(["bash", "-c", "printf '%s\\0' " + table.splitlines()[-1]])
    assert pasted.decode().split("\0")[:-1] == flags


@needs_int8
def test_speed_flags_spare_the_baseline_and_one_model_is_held_at_a_time(compare, monkeypatch):
    networks, load = [], start.plan_network

    def watched(*args, **keywords):
        assert [each() for each in networks] == [None] * len(networks)
        networks.append(weakref.ref(network := load(*args, **keywords)))
        return network

    monkeypatch.setattr(start, "plan_network", watched)
    flags = shlex.split("--int8 --max-looks 2 --max-tiles 0 --key-frames --cache fast-dllm")
    settings = ("--setting", "baseline", "--setting", "lown int8=false", "--setting", "lown")
    rows = compare(*flags, *settings, inputs=[charts(1), charts(2)])["results"]
    keys = ("int8", "max_looks", "max_tiles", "key_frames", "cache")
    recorded = [read_jsonl(row["file"])[0]["settings"] for row in rows]
    assert [[each[key] for key in keys] for each in recorded] == 2 * [
        [False, None, None, False, "none"],
        *([int8, 2, 0, True, "fast-dllm"] for int8 in (True, False, True)),
    ]
    assert len(networks) == 2


def test_named_pictures_are_one_captioned_input_that_resumes_after_a_move(
    compare, tmp_path, forbid_loading
):
    (tmp_path / "old").mkdir()
    pictures = [shutil.copy(each["image"], tmp_path / "old") for each in charts(3)]
    (beside := Path(pictures[0]).with_suffix(".txt")).write_text("An earlier caption")
    before = compare(inputs=[*pictures, beside])["results"]
    assert [(row["items"], row["metric"]) for row in before] == [(3, "similarity")] * 2
    assert read_jsonl(before[0]["file"])[0]["question"] == "Describe the image in detail."
    forbid_loading()
    after = compare(inputs=[(tmp_path / "old").rename(tmp_path / "new")])["results"]
    assert [row | {"input": ""} for row in after] == [row | {"input": ""} for row in before]


def test_inputs_of_one_name_and_other_templates_get_files_of_their_own(compare, tmp_path):
    paths = []
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        paths.append(write_jsonl(tmp_path / folder / "test.jsonl", charts(1)))
    rows = compare(inputs=paths)["results"]
    rows += compare("--prompt", "{question}", "--question", "What?", inputs=paths[:1])["results"]
    assert len({row["file"] for row in rows}) == 6
    assert rows[-1]["items"] == 2


def test_a_table_with_choices_and_nested_indices(compare, demo, tmp_path):
    records = [each | {"options": ["red", "blue"]} for each in charts(3)]
    chosen = [result["choice"]["letter"] for result in demo.answer(records, choice=["{options}"])]
    indices = ["AB".index(chosen[0]), "AB".index(chosen[1]), 1 - "AB".index(chosen[2])]
    labelled = [each | {"gold": {"at": at}} for each, at in zip(records, indices, strict=True)]
    pq.write_table(pa.Table.from_pylist(labelled), path := tmp_path / "in.parquet")
    options = ("--choice", "{options}", "--reference-key", "gold.at", "--setting", "random")
    rows = compare(*options, inputs=[path])["results"]
    assert [(row["metric"], row["score"]) for row in rows] == [("choice", 2 / 3)] * 2


def test_longer_tries_are_paid_for(compare):
    baseline, _ = compare("--length", 4, "--max-length", 16, inputs=[charts(1)])["results"]
    [result] = read_jsonl(baseline["file"])
    assert baseline["flops"] == sum(each["flops"] for each in [result, *result["shorter_tries"]])


RULE = """
from lown_cli.decoding.rules import RULES
print("loading")

def mine(slots):
    print("decoding")
    yield from RULES["baseline"]().decode(slots)
"""


def test_an_own_rule_may_print_and_an_edit_gets_a_file_of_its_own(compare, tmp_path):
    (rule := tmp_path / "rule.py").write_text(RULE)
    first = compare("--setting", f"{rule}:mine", inputs=[charts(1)])["results"][1]
    rule.write_text(RULE + "    raise ValueError\n")
    edited = compare("--decoder", f"{rule}:mine", inputs=[charts(1)], status=1)["results"][1]
    assert (first["flops_ratio"], edited["failed"], edited["flops_ratio"]) == (1, 1, None)
    assert "answer" in read_jsonl(first["file"])[0]


def test_another_file_of_the_indexs_name_is_kept(compare, tmp_path):
    (tmp_path / "runs").mkdir()
    (theirs := tmp_path / "runs" / "comparison.json").write_text("{}")
    assert "another --out" in compare(status=2)
    assert theirs.read_text() == "{}"


def test_the_table_shows_what_key_frames_and_max_looks_save(lown, tmp_path):
    common = (SAMPLES / "clips.jsonl", "--model", "demo", "--limit", 3, "--frames", 4)
    setting = ("--setting", "baseline key-frames max-looks=1", "--out", tmp_path)
    lines = lown("compare", *common, *setting).stdout.splitlines()
    titles, _, _, cells = ([each.strip() for each in ln.split("|")] for ln in lines if "|" in ln)
    shown = dict(zip(titles, cells, strict=True))
    # The warm-up has read the first two clips.
    base, own = (
        read_jsonl(path)[2]["seconds"]["load"] for path in sorted(tmp_path.glob("*.jsonl"))
    )
    assert (shown["Looks"], shown["Media"]) == ("1.0", f"{own / base:.3f}")
