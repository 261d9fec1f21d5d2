import json

import numpy as np
import pytest

from lown_cli.evaluation.measures import average, paired_interval
from lown_cli.evaluation.methods import EVERY_METHOD
from tests.support import charts, read_jsonl, write_jsonl


@pytest.fixture
def compare(lown, tmp_path):
    def compare(*options, inputs=None, status=0):
        paths = [
            write_jsonl(tmp_path / f"in{n}.jsonl", records)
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


def test_the_default_is_baseline_against_lown_and_it_resumes(compare, monkeypatch):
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
    monkeypatch.setattr("lown_cli.engine.start.start_engine", None)
    assert compare() == report


def test_without_references_the_score_is_agreement(compare):
    records = [record | {"reference": None} for record in charts(12)]
    baseline, blind = compare("--setting", "periodic period=99", inputs=[records])["results"]
    pairs = zip(read_jsonl(baseline["file"]), read_jsonl(blind["file"]), strict=True)
    assert (blind["metric"], baseline["score"]) == ("agreement", 1)
    assert blind["score"] == sum(a["answer"] == b["answer"] for a, b in pairs) / 12 < 1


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
    ],
)
def test_a_bad_setting_is_refused_before_anything_runs(compare, tmp_path, setting, message):
    assert message in compare("--setting", setting, status=2)
    assert not (tmp_path / "runs").exists()
