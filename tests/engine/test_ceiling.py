"""The bound that `--dry-run` gives, against what the engine really counts."""

import json

import pytest
from hypothesis import given, settings

from lown_cli.decoding.baseline import Baseline
from lown_cli.engine.ceiling import most_flops, sizes_of
from lown_cli.engine.engine import Engine
from lown_cli.engine.flops import Cost
from lown_cli.engine.tuning import Tuning
from lown_cli.models.checkpoint import Checkpoint, Files, open_checkpoint
from lown_cli.models.config import read_config
from tests.engine import tiny
from tests.engine.test_rounds import run_all
from tests.support import PARITY


@settings(max_examples=250)
@given(case=tiny.CASES)
def test_no_item_passes_its_ceiling_and_the_baseline_reaches_it(case):
    network, rule, (job, slots) = tiny.network(), case["rule"], tiny.new_job(case)
    steps_by_block = slots.most_steps(meets_quota=rule.meets_quota)
    run_all(Engine(network, [tiny.MASK], Tuning()), [job])
    ceiling = most_flops(
        Cost.of(network),
        text_rows=sum(map(len, job.prompt)),
        visual_rows=job.account.visual_tokens,
        length=job.length,
        steps_by_block=steps_by_block,
        runs_text_only=rule.runs_text_only,
        cache=job.cache,
        pruner=job.pruner,
        max_looks=job.max_looks,
        fixed_rows=sum(map(network.vision.layout.count_fixed_rows, job.pictures)),
    )
    assert job.error is None
    assert job.account.flops <= ceiling
    assert 1 <= job.account.looks <= min(job.account.full_passes, job.max_looks or 99)
    if rule is Baseline and (job.pruner is None or job.pruner.name == "redvtp"):
        assert job.account.flops == ceiling


def test_a_folders_sizes_come_from_its_shards(checkpoint_of, network):
    cost, layout = sizes_of(open_checkpoint(str(checkpoint_of("lavida"))))
    assert (cost, layout) == (Cost.of(network), network.vision.layout)


@pytest.mark.parametrize(("family", "vocabulary"), [("llada-v", 126349), ("lavida", 126464)])
def test_a_hub_models_sizes_need_only_its_config(tmp_path, family, vocabulary):
    raw = json.loads((PARITY / family / "real.json").read_text())["config"]
    (tmp_path / "config.json").write_text(json.dumps(raw))
    files = Files(tmp_path, "some/model")
    cost, layout = sizes_of(Checkpoint("", "", read_config(raw, ""), files, ("absent",), 0))
    assert (cost, layout.side) == (Cost(32, 4096, 12288, vocabulary), 27)
