"""That the benchmark measures what it says. No test here looks at a speed."""

import json
from dataclasses import replace
from functools import cache

import pytest
from PIL import Image

from lown_cli.bench import stand_in
from lown_cli.bench.stated_baseline import StatedBaseline
from lown_cli.bench.workloads import WAYS, WORKLOADS
from lown_cli.decoding.lown import Lown
from lown_cli.engine.caches import CACHES
from lown_cli.engine.flops import Cost
from lown_cli.engine.job import Job
from lown_cli.engine.planner import Planner
from lown_cli.media.images import read_image
from lown_cli.models import views
from lown_cli.models.config import read_config
from tests.decoding.scripted import drive, new_slots
from tests.engine.test_eight_bit import needs_int8
from tests.support import PARITY, cases
from tests.test_parity import parts_of


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
def test_a_pattern_has_the_passes_that_it_states(workload):
    kinds = [request.full for passes in drive(workload.replay(), str) for request, _ in passes]
    assert (kinds.count(True), kinds.count(False)) == (
        workload.full_passes,
        workload.text_only_passes,
    )


@pytest.mark.parametrize(
    ("family", "parameters"), [("llada-v", 16867789888 // 2), ("lavida", 8434837024)]
)
def test_the_stand_in_has_the_published_size(family, parameters):
    network = stand_in.plan_real_size(family, 32)
    assert sum(parameter.numel() for parameter in network.parameters()) + 2 * 1152 == parameters
    real = read_config(json.loads((PARITY / family / "real.json").read_text())["config"], "")
    assert replace(network.config, dtype=real.dtype, sequence_limit=real.sequence_limit) == real


def test_the_worked_pattern_costs_the_authors_flops():
    network, worked = stand_in.plan_real_size("llada-v", 32), WORKLOADS["worked"]
    job = stand_in.make_job(worked, network, 0)
    text, visual = sum(map(len, job.prompt)) + 32, network.vision.layout.count_rows(job.pictures[0])
    rows = [
        text + visual * request.full for passes in drive(job.decoder, str) for request, _ in passes
    ]
    assert sum(Cost.of(network).reported(count, count, 32) for count in rows) == 763_214_418_935_808


def cost_of(workload):
    network = stand_in.plan_real_size("llada-v", 32)
    job, planner, total = (
        stand_in.make_job(workload, network, 0),
        Planner(CACHES[workload.cache](), None),
        0,
    )
    for passes in drive(job.decoder, str):
        for request, _ in passes:
            prompt = workload.text_rows + 3483 * request.full
            (rows,) = planner.rows_to_compute(request, prompt)
            total += Cost.of(network).reported(len(rows), rows.stop, workload.length)
            planner.note_done(request, prompt)
    return total


@pytest.mark.parametrize(
    ("name", "ratio"), [("paper-caption", 0.391), ("paper-caption-cached", 0.110)]
)
def test_the_papers_captions_cost_about_its_ratios(name, ratio):
    baseline = replace(WORKLOADS["paper-caption"], full_passes=64, text_only_passes=0)
    assert cost_of(WORKLOADS[name]) / cost_of(baseline) == pytest.approx(ratio, abs=0.007)


def test_a_mixed_stream_has_as_many_lengths_as_real_records():
    """A mix of photos and questions had 316 in 1,000."""
    network, items = stand_in.plan_real_size("llada-v", 1), WORKLOADS["worked"].items("mixed", 1000)

    @cache
    def visual_rows(size):
        picture = views.still(Image.new("RGB", size), network.config, alone=True)
        return network.vision.layout.count_rows(picture)

    assert len({item.text_rows + visual_rows(item.media) for item in items}) > 250


def test_the_stated_baseline_gives_the_authors_trace(model_of):
    model, case = model_of("llada-v"), cases("llada-v")[1]
    network, vocabulary = parts_of(model)
    slots = new_slots(**case["lown"], mask=vocabulary.mask, stop=vocabulary.end_of_turn)
    picture = views.still(
        read_image(PARITY / "llada-v" / case["image"]), network.config, alone=True
    )
    job = Job(
        vocabulary.prompt(case["question"], 1), [picture], Lown().decode(slots), len(slots.tokens)
    )
    StatedBaseline(network, vocabulary.suppressed).run(job)
    assert [commit.positions for commit in slots.trace] == [
        step["positions"] for step in case["expect"]["lown"]["trace"]
    ]


QUICK = ("bench", "--device", "cpu", "--dtype", "float32", "--layers", 1)


@pytest.mark.usefixtures("narrow")
def test_the_command_reports_every_figure(lown, monkeypatch):
    media = [{"media": "a clip", "seconds_per_item": 1.0}]
    monkeypatch.setattr("lown_cli.bench.media.measure_media", lambda: media)
    options = (*QUICK, "--workload", "choice")
    more = ("--workload", "cached-lown", "--mode", "alone", "--mode", "mixed", "--items", 2)
    report = json.loads(lown(*options, *more, "--photos", 2, "--json").stdout)
    assert "Random weights" in report["note"]
    assert 0 < report["photo_folder_busy_share"] <= 1
    assert [row["items"] for row in report["results"]] == [1, 2] * 2
    for row in report["results"]:
        assert row["speedup"] == row["baseline_seconds_per_item"] / row["seconds_per_item"]
    table = lown(*options, "--no-baseline", "--media").stdout
    assert "| choice" in table and "| a clip" in table and "Baseline" not in table


@needs_int8
@pytest.mark.usefixtures("narrow")
def test_a_faster_path_is_set_against_the_default_in_the_same_run(lown):
    [row] = json.loads(lown(*QUICK, "--workload", "choice", "--int8", "--json").stdout)["results"]
    assert row["gain_over_default"] == row["default_seconds_per_item"] / row["seconds_per_item"]
    assert row["speedup"] > 0


@needs_int8
@pytest.mark.usefixtures("narrow")
def test_each_way_has_a_row(lown):
    table = lown(*QUICK, "--ways").stdout
    assert all(f"| {way} " in table for way in WAYS)
    assert "--ways takes" in lown(*QUICK, "--ways", "--int8", status=2).stderr
