"""The engine's CUDA branches at the real width, for every method and option."""

import shutil
import sys
from collections import Counter
from dataclasses import replace

import pytest
import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.utils._python_dispatch import TorchDispatchMode

from lown_cli import LownError
from lown_cli.bench.stand_in import make_job, plan_real_size
from lown_cli.bench.timing import drain
from lown_cli.bench.workloads import MASK, WORKLOADS
from lown_cli.decoding.choice import Choice
from lown_cli.decoding.probes import PROBES, probed
from lown_cli.decoding.rules import RULES
from lown_cli.decoding.slots import Slots
from lown_cli.engine import kernels, start
from lown_cli.engine.caches import CACHES
from lown_cli.engine.engine import Engine
from lown_cli.engine.pruning import PRUNERS
from lown_cli.engine.tuning import ATTENTION_KERNELS, Tuning
from tests.engine.fake_cuda import fake_cuda

pytestmark = pytest.mark.skipif(
    not (torch.backends.cuda.is_built() or shutil.which("g++")), reason="needs g++"
)
# Not the first card, which torch would choose by itself. A real machine may have no other.
DEVICE = torch.device("cuda", 0 if torch.cuda.is_available() else 1)
SMALL = replace(WORKLOADS["worked"], max_tiles=0, length=4, full_passes=2, text_only_passes=2)


@pytest.fixture
def card():
    with fake_cuda() as card:
        yield card


def new_engine(family="llada-v", dtype="float16", **options):
    with unset_fake_temporarily():
        network = plan_real_size(family, 2)
    tuning = Tuning(**options)
    start.check_tuning(tuning, DEVICE, dtype)
    start.load(network, lambda name, tensor: None, DEVICE, dtype, tuning)
    return Engine(network, [MASK], tuning)


def jobs_for(engine, decode=None, draft=(MASK,) * 4, workload=SMALL, count=2, **fields):
    """Items of different lengths. Without `decode` they replay the workload's passes."""
    jobs = []
    for seed in range(count):
        job = make_job(replace(workload, text_rows=61 + seed), engine.network, 0)
        if decode:
            slots = Slots(MASK, lambda _: False, draft, steps=2, block_length=2, endings=(7, 8))
            job.decoder = decode(slots)
        jobs.append(replace(job, **fields))
    return jobs


def run(card, engine, jobs):
    """One wait a round, for its predictions, and none elsewhere."""
    before, rounds = card.counts["waits"], 0
    for job in jobs:
        engine.add(job)
    while not engine.is_idle:
        rounds += 1
        assert not any(job.error for job in engine.step())
    assert card.counts["waits"] - before == rounds
    assert all(job.account.full_passes for job in jobs)


def test_every_rule_and_probe(card):
    engine, jobs = new_engine(), []
    for rule in RULES.values():
        jobs += jobs_for(engine, rule().decode, count=1, cache=CACHES["fast-dllm"]())
    for probe in PROBES.values():
        rule = RULES[probe.follows]()
        jobs += jobs_for(engine, lambda s, r=rule, p=probe: probed(r.decode(s), s, p()), count=1)
    run(card, engine, jobs)
    assert not card.counts["pruners' waits"]


def test_choices_and_forms(card):
    engine = new_engine()
    jobs = jobs_for(engine, RULES["lown"]().decode, draft=(MASK, MASK, 5, MASK))
    for letters in ((3, 4), (3, 4, 5)):
        jobs += jobs_for(engine, Choice(letters).decode, count=1)
    run(card, engine, jobs)


@pytest.mark.parametrize("pruner", PRUNERS.values())
def test_every_pruner_with_every_cache(card, pruner, monkeypatch):
    monkeypatch.setattr("lown_cli.engine.pruning.zoo_prune.CHUNK_VALUES", 2**28)
    engine = new_engine("lavida", "bfloat16")
    jobs = [
        job
        for cache in CACHES.values()
        for looks in (None, 1)
        for job in jobs_for(engine, count=1, cache=cache(), pruner=pruner(), max_looks=looks)
    ]
    run(card, engine, jobs)
    assert all(job.account.kept_visual_tokens < job.account.visual_tokens for job in jobs)


@pytest.mark.parametrize(
    "options",
    [
        *({"attention": name} for name in ATTENTION_KERNELS),
        {"int8": True},
        {"fp8": True},
        {"dtype": "float32"},
    ],
    ids=str,
)
def test_every_tuning_with_every_cache(card, options):
    engine, tiled = new_engine(**options), replace(SMALL, max_tiles=None, length=2)
    jobs = [
        job for cache in CACHES.values() for job in jobs_for(engine, workload=tiled, cache=cache())
    ]
    run(card, engine, jobs)
    if options.get("attention") in ("cudnn", "flash"):
        assert bool(card.counts["cudnn"]) == (options["attention"] == "cudnn")
    assert engine.network.backbone.head.weight.shape[0] % 64 == 0


@pytest.mark.parametrize(
    ("capability", "options", "message"),
    [
        ((8, 9), {}, "needs an H100 or H200"),
        ((9, 0), {"dtype": "float32"}, "float16 or bfloat16"),
        ((9, 0), {"fp8": True}, "cannot be combined"),
        ((9, 0), {"compile": True}, "cannot be combined"),
        ((9, 0), {"int8": True}, "--fused failed, so run without it"),
    ],
    ids=str,
)
def test_fused_kernels_that_cannot_run_are_refused(monkeypatch, capability, options, message):
    monkeypatch.setitem(sys.modules, "lown_cli.models.fused.blocks", None)  # As without Triton.
    with fake_cuda(capability=capability), pytest.raises(LownError, match=message):
        new_engine(fused=True, **options)


class Launches(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if not operator.is_view and operator.namespace != "prim":
            self.counts[operator.__name__] += 1
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize("attention", ["auto", "varlen"])
def test_a_cached_round_launches_as_much_for_nine_items_as_for_two(card, attention):
    def launches(count):
        engine = new_engine(attention=attention)
        cached = replace(SMALL, text_only_passes=0, cache="fast-dllm")
        for job in jobs_for(engine, workload=cached, count=count):
            engine.add(job)
        engine.step()
        with Launches() as mode:
            engine.step()
        return mode.counts

    few = launches(2)
    assert few == launches(9)
    assert sum(count for name, count in few.items() if "atten" in name or "attn" in name) == 2


LONG = replace(SMALL, max_tiles=1, length=8, full_passes=8, text_only_passes=0)


def test_cudnn_plans_only_for_a_length_that_recurs(card, monkeypatch):
    engine = new_engine()
    run(card, engine, jobs_for(engine, workload=replace(LONG, full_passes=kernels.PASSES_TO_REPAY)))
    assert not card.counts["cudnn"]
    monkeypatch.setattr(kernels, "MOST_PLANS", 1)
    run(card, engine, jobs_for(engine, workload=replace(LONG, full_passes=3)))
    assert card.counts["cudnn"] == 3  # One of the two lengths, in the one layer that is long.


@pytest.mark.parametrize("failure", ["error", "nan"])
def test_a_round_that_cudnn_fails_is_run_again_without_it(card, failure, capsys):
    engine, card.cudnn_fails = new_engine(attention="cudnn"), failure
    [job] = jobs_for(engine, workload=replace(LONG, full_passes=2), count=1)
    drain(engine, [job])
    assert (job.account.full_passes, card.counts["cudnn"]) == (2, 1)
    assert "going on without it" in capsys.readouterr().err
