"""Packing, accounts, and what happens when a round goes wrong."""

import copy
import math
import time

import pytest
import torch

from lown_cli.decoding.lown import Lown
from lown_cli.decoding.passes import Pass
from lown_cli.engine import engine as engine_module
from lown_cli.engine.engine import Engine
from lown_cli.engine.forward import open_slot_logits
from lown_cli.engine.job import Job
from lown_cli.engine.predictions import fetch, reduce_logits
from lown_cli.engine.span import Span
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import RecordError
from lown_cli.settings.resolve import resolve
from lown_cli.settings.settings import Settings
from tests.decoding.scripted import new_slots
from tests.engine.dense import noise_picture


def new_job(network, seed=0, words=2, token=8, size=(97, 61), **options):
    settings = resolve(Settings("test", "", "float32"), network.config, {"length": 4, **options})
    slots, picture = new_slots(4), noise_picture(network.config, seed, size)
    return Job(
        [[5, 6], [token] * words],
        [picture],
        Lown().decode(slots),
        4,
        settings.cache,
        settings.prune,
        settings.max_looks,
    ), slots


def run_all(engine, jobs):
    waiting, finished = list(jobs), {}
    while waiting or not engine.is_idle:
        while waiting and engine.has_room():
            engine.add(waiting.pop(0))
        finished |= {done: done for done in engine.step()}
    return [finished[job] for job in jobs]


@pytest.fixture
def rounds(monkeypatch):
    """The rows of each round. One with more than `limit` runs out of memory."""

    class Rounds(list):
        limit = math.inf

    def counting(backbone, spans, *others):
        if (rows := sum(span.rows for span in spans)) > seen.limit:
            raise torch.OutOfMemoryError("CUDA out of memory")
        seen.append(rows)
        return open_slot_logits(backbone, spans, *others)

    seen = Rounds()
    monkeypatch.setattr(engine_module, "open_slot_logits", counting)
    return seen


def test_rounds_hold_many_items_with_no_padding_within_the_budget(network, rounds):
    engine = Engine(network, [0], Tuning())
    finished = run_all(engine, [new_job(network, seed, words=seed + 1)[0] for seed in range(12)])
    needed = sum(
        (7 + seed) * done.account.text_only_passes + (7 + seed + 316) * done.account.full_passes
        for seed, done in enumerate(finished)
    )
    assert sum(rounds) == needed
    assert 3 * 316 < max(rounds) <= engine.scheduler.row_budget


def test_shares_of_time_add_up_to_no_more_than_the_run(network):
    jobs, began = [new_job(network, seed)[0] for seed in range(6)], time.perf_counter()
    accounts = [done.account for done in run_all(Engine(network, [0], Tuning()), jobs)]
    busy = [account.encode_seconds + account.decode_seconds for account in accounts]
    assert sum(busy) < time.perf_counter() - began
    assert all(
        0 < own <= account.latency_seconds for own, account in zip(busy, accounts, strict=True)
    )


@pytest.mark.parametrize("batch_size", [1, 8])
def test_questions_that_share_a_picture_share_a_tower_run(network, batch_size):
    views = []
    with network.vision.embeddings.register_forward_pre_hook(
        lambda _, args: views.append(len(args[0]))
    ):
        jobs = [new_job(network, seed)[0] for seed in (0, 1, 0, 0, 1)]
        run_all(Engine(network, [0], Tuning(batch_size)), jobs)
    assert sum(views) == 2 * 3


@pytest.mark.parametrize(
    "options", [{}, {"cache": "fast-dllm", "prune": "redvtp"}, {"max_looks": 1, "prune": "redvtp"}]
)
def test_a_round_that_is_too_large_is_split_and_only_a_lone_giant_fails(network, rounds, options):
    def decode():
        made = [new_job(network, seed, 900 if seed == 2 else 2, **options) for seed in range(6)]
        finished = run_all(Engine(network, [0], Tuning()), [job for job, _ in made])
        return [
            done.error.cause if done.error else slots.tokens
            for done, (_, slots) in zip(finished, made, strict=True)
        ]

    expected = decode()
    expected[2] = "out of memory"
    rounds.limit = 1000
    assert decode() == expected


def test_memory_bounds_the_items_in_flight(network):
    engine = Engine(network, [0], Tuning(batch_size=100))
    engine.add(new_job(network, cache="fast-dllm")[0])
    engine.scheduler.memory_for_items = 2.5 * sum(engine.scheduler.items.values())
    while engine.has_room():
        engine.add(new_job(network, cache="fast-dllm")[0])
    assert (len(engine.scheduler.items), len(engine.scheduler.next_round())) == (3, 2)


def test_an_item_that_cannot_fit_is_refused_before_it_runs(network, monkeypatch):
    monkeypatch.setattr("lown_cli.engine.scheduler.free_memory", lambda device: 1000)
    with pytest.raises(RecordError, match="324 rows does not fit in the memory of cpu"):
        Engine(network, [0], Tuning()).add(new_job(network)[0])


def test_logits_that_are_not_finite_fail_their_item_alone(network):
    broken = copy.deepcopy(network)
    broken.backbone.embedding.weight[9] = math.inf
    jobs = [new_job(broken, token=token)[0] for token in (8, 9, 8)]
    errors = [
        done.error and done.error.cause for done in run_all(Engine(broken, [0], Tuning()), jobs)
    ]
    assert errors == [None, "logits not finite", None]


def test_saturated_confidences_keep_their_order():
    class Prompt:
        rows = torch.zeros(0)

    span = Span(None, Pass(True, (0, 0), (0, 1), 0, 0), Prompt, 0, 2)
    reduced = reduce_logits(
        torch.tensor([[25.0, 0, 99], [30, 0, 99]]), [span], torch.tensor([2]), None
    )
    assert fetch(reduced, [span])[span].ranked((0, 1)) == [1, 0]


def test_equal_records_are_charged_equally_for_pruning(network):
    jobs = [new_job(network, prune="zoo-prune")[0] for _ in range(2)]
    first, second = run_all(Engine(network, [0], Tuning()), jobs)
    assert first.account.prune_flops == second.account.prune_flops == 3 * 729 * 2 * 64 * (32 + 4096)


def test_a_cancelled_job_gives_back_all_that_it_held(network):
    engine, (job, _) = Engine(network, [0], Tuning()), new_job(network, cache="prefix")
    engine.add(job)
    engine.step()
    assert engine.scheduler.pool.layers
    engine.cancel(job)
    assert engine.is_idle and not engine.scheduler.pool.layers


def test_the_logits_of_a_round_are_bounded(network, monkeypatch):
    monkeypatch.setattr("lown_cli.engine.scheduler.LOGITS_BUDGET", 20 * 126464 * 4)
    engine = Engine(network, [0], Tuning())
    for seed in range(4):
        engine.add(new_job(network, seed)[0])
    assert len(engine.scheduler.next_round()) == 2  # Each waits for two passes of four slots.
