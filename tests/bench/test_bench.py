"""That the benchmark measures what it says. No test here looks at a speed."""

import json
from dataclasses import replace

import pytest
import torch

from lown_cli.bench import run, stand_in
from lown_cli.bench.stated_baseline import StatedBaseline
from lown_cli.bench.workloads import MASK, WORKLOADS
from lown_cli.decoding.lown import Lown
from lown_cli.engine.flops import Cost
from lown_cli.engine.job import Job
from lown_cli.media.images import read_image
from lown_cli.models import views
from lown_cli.models.config import read_config
from lown_cli.models.network import Network
from lown_cli.models.vision import TowerSize
from tests.decoding.scripted import drive, new_slots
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
    job = stand_in.make_job(worked, worked.media[0], network.config, 0)
    text, visual = sum(map(len, job.prompt)) + 32, network.vision.layout.count_rows(job.pictures[0])
    rows = [
        text + visual * request.full for passes in drive(job.decoder, str) for request, _ in passes
    ]
    assert sum(Cost.of(network).reported(count, count, 32) for count in rows) == 763_214_418_935_808


def test_the_stated_baseline_gives_the_authors_trace(model_of):
    model, case = model_of("llada-v"), cases("llada-v")[1]
    network, vocabulary = parts_of(model)
    slots = new_slots(**case["lown"], mask=MASK, stop=vocabulary.end_of_turn)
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


def test_the_command_reports_every_figure(lown, monkeypatch):
    def narrow(family, layers):
        config = replace(real_size(family, layers).config, width=32, mlp_width=32, heads=2)
        with torch.device("meta"):
            return Network(config, TowerSize(16, 16, 1, 14), 126464, 126464)

    real_size = stand_in.plan_real_size
    monkeypatch.setattr(stand_in, "plan_real_size", narrow)
    monkeypatch.setattr(run, "CEILING_SECONDS", 0)
    options = (
        "bench",
        "--device",
        "cpu",
        "--dtype",
        "float32",
        "--layers",
        1,
        "--workload",
        "choice",
    )
    report = json.loads(lown(*options, "--workload", "cached-lown", "--photos", 2, "--json").stdout)
    assert "Random weights" in report["note"]
    assert 0 < report["photo_folder_busy_share"] <= 1
    assert [(row["mode"], row["items"]) for row in report["results"]] == [
        ("alone", 1),
        ("mixed", 2),
    ] * 2
    for row in report["results"]:
        assert row["speedup"] == row["baseline_seconds_per_item"] / row["seconds_per_item"]
    assert "| choice" in lown(*options, "--mode", "alone", "--no-baseline").stdout
