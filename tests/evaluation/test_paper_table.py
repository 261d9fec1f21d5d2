import json

import pytest

from lown_cli.evaluation.paper.reported import REPORTED
from tests.support import charts, write_jsonl


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def test_the_papers_own_scores_give_its_averages(lown, tmp_path):
    paths = [
        write_json(
            tmp_path / side, {n: getattr(row, side) for n, row in REPORTED["llada-v"].items()}
        )
        for side in ("baseline", "lown")
    ]
    rows = [
        line.replace("|", " ").split() for line in lown("paper-table", *paths).stdout.split("\n")
    ]
    assert ["Average", "99.6", "99.6"] in [row[:3] for row in rows]
    assert ["Capped", "at", "100", "98.6", "98.6"] in rows


@pytest.mark.parametrize(("family", "mme"), [("llada-v", 1500), ("lavida", 1200)])
def test_folders_give_scores_on_the_papers_scale_and_costs(lown, demo, tmp_path, family, mme):
    flops = {}
    for side, share in (("baseline", 0.8), ("lown", 0.6)):
        tasks = {
            "lown_gqa": {"exact_match,none": share},
            "lown_mme": {"mme_perception_score,none": 1200, "mme_cognition_score,none": 300},
            "lown_mlvu": {"mlvu_percetion_score,none": 100 * share},
            "chartqa": {"relaxed_overall,none": 1},
        }
        folder = tmp_path / side
        write_json(folder / "x" / "20270102_results.json", {"results": tasks})
        older = {"lown_gqa": {"exact_match,none": 0.1}}
        write_json(folder / "y" / "20270101_results.json", {"results": older})
        write_json(folder / "scores.json", {"caparena": -100 * share})
        write_jsonl(folder / "x" / "samples.jsonl", [{"doc_id": 0}])
        [result] = demo.answer(charts(1), decoder=side)
        write_jsonl(folder / "kept.jsonl", [result | {"id": "lown_gqa/0"}])
        write_jsonl(folder / "caparena.jsonl", [result])
        flops[side] = result["flops"]
    outcome = lown("paper-table", tmp_path / "baseline", folder, "--model", family, "--json")
    table, ratio = json.loads(outcome.stdout), flops["lown"] / flops["baseline"]
    keys = ("benchmark", "baseline", "relative", "flops_ratio")
    assert [[row[key] for key in keys] for row in table["benchmarks"]] == [
        ["MME", mme, 100, None],
        ["CapArena", -80, 120, ratio],
        ["GQA", 80, 75, ratio],
        ["MLVU", 80, 75, None],
    ]
    assert table["average"]["relative"] == pytest.approx(295 / 3)
    assert table["capped_average"]["relative"] == pytest.approx(275 / 3)
    assert "ChartQA" in table["left_out"]


@pytest.mark.parametrize(
    ("content", "message"),
    [({"GQB": 1}, "not one of"), ({"GQA": "high"}, "not a score"), ([], "holds no scores")],
)
def test_bad_scores_are_explained(lown, tmp_path, content, message):
    path = write_json(tmp_path / "scores.json", content)
    assert message in lown("paper-table", path, path, status=2).stderr
