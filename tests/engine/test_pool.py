"""Items that share the pool of keys and values, attended as on a GPU, against each item alone."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lown_cli.engine.engine import Engine
from lown_cli.engine.tuning import Tuning
from tests.engine import tiny
from tests.engine.test_rounds import run_all


def varlen_attn(q, k, v, query_ends, key_ends, most_queries, most_keys):
    """What the CUDA kernel is documented to compute."""
    assert query_ends.dtype == key_ends.dtype == torch.int32
    pieces = []
    parts = (
        x.split(ends.diff().tolist()) for x, ends in ((q, query_ends), (k, key_ends), (v, key_ends))
    )
    for own in zip(*parts, strict=True):
        if len(own[0]):
            assert len(own[0]) <= most_queries and len(own[1]) <= most_keys
            heads_first = (part.transpose(0, 1) for part in own)
            pieces.append(torch.nn.functional.scaled_dot_product_attention(*heads_first))
    return torch.cat(pieces, dim=1).transpose(0, 1)


def answers(cases, engine):
    made = [tiny.new_job(case) for case in cases]
    run_all(engine, [job for job, _ in made])
    assert not any(job.error for job, _ in made)
    assert not engine.scheduler.pool.layers
    return [
        (slots.tokens, job.account.flops, pytest.approx(slots.confidence, abs=1e-6))
        for job, slots in made
    ]


@settings(max_examples=40)
@given(
    cases=st.lists(tiny.CASES, min_size=3, max_size=6),
    attention=st.sampled_from(["auto", "varlen"]),
    pool_rows=st.sampled_from([0, 150, 10_000]),
)
def test_sharing_the_pool_changes_nothing(cases, attention, pool_rows):
    alone = answers(cases, Engine(tiny.network(), [tiny.MASK], Tuning(batch_size=1)))
    engine = Engine(tiny.network(), [tiny.MASK], Tuning(batch_size=4, attention=attention))
    engine.kernels.batches_cached_spans, engine.scheduler.pool.most_rows = True, pool_rows
    allocate = engine.scheduler.pool._allocate
    engine.scheduler.pool._allocate = lambda rows: allocate(rows).fill_(torch.nan)
    with mock.patch("torch.nn.attention.varlen.varlen_attn", varlen_attn):
        together = answers(cases, engine)
    assert [(tokens, flops, near.expected) for tokens, flops, near in together] == alone


def test_a_freed_region_is_used_again_and_the_limit_yields_only_to_the_oldest():
    pool = Engine(tiny.network(), [tiny.MASK], Tuning()).scheduler.pool
    pool.most_rows = 25
    first, _ = pool.reserve(10, insist=False), pool.reserve(10, insist=False)
    assert pool.reserve(10, insist=False) is None
    pool.release(first)
    assert pool.reserve(11, insist=True) == range(20, 31)
    assert pool.reserve(4, insist=False) == range(4)
