"""Caches, pruning and statistics against plain dense computations."""

import math

import numpy as np
import pytest
import torch

from lown_cli.decoding.passes import Pass
from lown_cli.engine import kernels
from lown_cli.engine.engine import Engine
from lown_cli.engine.flops import Cost
from lown_cli.engine.pruning import zoo_prune
from lown_cli.engine.tuning import Tuning
from lown_cli.models import cpu, speedups
from tests.engine import dense

M = 126336
PROMPT = [[5, 6, 7], [8, 9]]
ANSWERS = [(M, M, M, M), (M, 1001, M, M), (1002, 1001, M, M), (1002, 1001, M, 1003)]


def request(step, block_start=0, full=True, **keywords):
    tokens = ANSWERS[step + block_start]
    slots = tuple(slot for slot, token in enumerate(tokens) if token == M)
    return Pass(full, tokens, slots, block_start, step, **keywords)


@pytest.fixture
def run(network, model_of):
    def run(requests, **options):
        settings = model_of("lavida").settings({"length": 4, **options})
        picture = dense.noise_picture(network.config)
        return dense.run_passes(
            Engine(network, [M], Tuning()), settings, PROMPT, [picture], requests
        )

    return run


@pytest.fixture
def visual(network):
    return dense.visual_rows(network, dense.noise_picture(network.config))


def rows_of(network, visual, answer):
    before, after = (
        network.backbone.embedding(torch.tensor(ids)) for ids in (PROMPT[0], [*PROMPT[1], *answer])
    )
    return torch.cat([before, visual, after])


def probabilities(network, hidden):
    logits = network.backbone.head(hidden[-4:]).double()
    logits[:, M] = -math.inf
    return logits.softmax(-1)


def assert_predicts(prediction, network, hidden):
    confidence, tokens = probabilities(network, hidden)[list(prediction.tokens)].max(-1)
    assert list(prediction.tokens.values()) == tokens.tolist()
    assert list(prediction.confidence.values()) == pytest.approx(confidence.tolist(), abs=2e-4)


def test_the_worked_item_costs_what_its_authors_report():
    cost = Cost(layers=32, width=4096, mlp_width=12288, vocabulary=126349)
    assert (
        13 * cost.reported(3576, 3576, 32) + 20 * cost.reported(93, 93, 32) == 763_214_418_935_808
    )
    assert 32 * cost.reported(3576, 3576, 0) == 1_811_858_797_363_200


def test_the_fast_dllm_cache_freezes_the_rows_before_the_block(network, visual, run):
    requests = [request(0), request(1), request(0, block_start=2), request(1, block_start=2)]
    predictions, account = run(requests, cache="fast-dllm")
    prompt_rows = len(visual) + 5
    for first, frozen_rows in ((0, prompt_rows), (2, prompt_rows + 2)):
        hidden, _, stores = dense.forward(network, rows_of(network, visual, ANSWERS[first]))
        assert_predicts(predictions[first], network, hidden)
        frozen = [(k[:, :frozen_rows], v[:, :frozen_rows]) for k, v in stores]
        later = rows_of(network, visual, ANSWERS[first + 1])
        assert_predicts(
            predictions[first + 1], network, dense.forward(network, later, frozen=frozen)[0]
        )
    n = prompt_rows + 4
    layers = sum(2 * q * (8 * 64 * 64 + 4 * n * 64 + 6 * 64 * 96) for q in (n, 4, n, 2))
    assert account.flops == layers + 4 * 2 * 4 * 64 * 126464


def test_text_only_has_its_own_prefix_store_at_the_full_passes_positions(network, visual, run):
    predictions, _ = run(
        [request(0), request(0, full=False), request(1, full=False)], cache="prefix"
    )
    positions = [0, 1, 2, *range(3 + len(visual), 9 + len(visual))]
    rows = rows_of(network, visual[:0], ANSWERS[1])
    _, _, stores = dense.forward(network, rows[:5], positions[:5])
    assert_predicts(predictions[2], network, dense.forward(network, rows, positions, stores)[0])


def test_redvtp_keeps_what_the_masked_slots_attend_to(network, visual, run):
    requests = [request(0), request(1), request(1, full=False)]
    predictions, account = run(requests, prune="redvtp", keep=0.25)
    _, attentions, _ = dense.forward(network, rows_of(network, visual, ANSWERS[0]))
    scores = torch.stack(attentions)[:, :, [-4, -2, -1], 3 : 3 + len(visual)].mean((0, 1, 2))
    kept = visual[scores.topk(len(visual) // 4).indices.sort().values]
    assert account.kept_visual_tokens == len(kept)
    assert_predicts(
        predictions[1], network, dense.forward(network, rows_of(network, kept, ANSWERS[1]))[0]
    )
    renumbered = [0, 1, 2, *range(3 + len(kept), 9 + len(kept))]
    text_only = rows_of(network, kept[:0], ANSWERS[1])
    assert_predicts(predictions[2], network, dense.forward(network, text_only, renumbered)[0])


def frozen_part(stores, rows):
    return [(k[:, rows], v[:, rows]) for k, v in stores]


@pytest.mark.parametrize("looks", [1, 2])
def test_full_passes_after_the_last_look_read_its_prompt(network, visual, run, looks):
    requests = [request(0), request(1), request(0, block_start=2), request(1, block_start=2)]
    probe = request(1, block_start=2, is_probe=True)
    predictions, account = run([*requests, probe], max_looks=looks)
    frozen = None
    for index, answer in enumerate(ANSWERS):
        hidden, _, stores = dense.forward(network, rows_of(network, visual, answer), frozen=frozen)
        assert_predicts(predictions[index], network, hidden)
        if index + 1 == looks:
            frozen = frozen_part(stores, slice(-4))
    fresh = dense.forward(network, rows_of(network, visual, ANSWERS[3]))[0]
    assert_predicts(predictions[4], network, fresh)
    assert (account.looks, account.full_passes) == (looks, 4)


def test_with_no_look_left_a_new_block_rebuilds_only_the_answers_cache(network, visual, run):
    requests = [request(0), request(0, block_start=2), request(1, block_start=2)]
    predictions, account = run(requests, cache="fast-dllm", max_looks=1)
    frozen = None
    for prediction, answer, kept in zip(predictions, (0, 2, 3), (-4, -2, -2), strict=True):
        rows = rows_of(network, visual, ANSWERS[answer])
        hidden, _, stores = dense.forward(network, rows, frozen=frozen)
        assert_predicts(prediction, network, hidden)
        frozen = frozen_part(stores, slice(kept))
    assert account.looks == 1


def test_with_no_look_left_redvtp_prunes_the_stored_keys(network, visual, run):
    predictions, account = run([request(0), request(1)], prune="redvtp", keep=0.25, max_looks=1)
    _, attentions, stores = dense.forward(network, rows_of(network, visual, ANSWERS[0]))
    end = 3 + len(visual)
    scores = torch.stack(attentions)[:, :, [-4, -2, -1], 3:end].mean((0, 1, 2))
    best = scores.topk(len(visual) // 4).indices.sort().values
    kept = [0, 1, 2, *(best + 3).tolist(), *range(end, end + 6)]
    rows = rows_of(network, visual, ANSWERS[1])[kept]
    hidden = dense.forward(network, rows, kept, frozen_part(stores, kept[:-4]))[0]
    assert_predicts(predictions[1], network, hidden)
    assert (account.looks, account.kept_visual_tokens) == (1, len(best))


def test_divergence_is_from_the_previous_pass(network, visual, run):
    (first, second), _ = run([request(step, wants_divergence=True) for step in (0, 1)])
    before, now = (
        probabilities(network, dense.forward(network, rows_of(network, visual, answer))[0])
        for answer in ANSWERS[:2]
    )
    expected = (now * torch.log((now + 1e-12) / (before + 1e-12))).sum(1)[[0, 2, 3]]
    assert list(first.divergence.values()) == [math.inf] * 4
    assert list(second.divergence.values()) == pytest.approx(expected.tolist(), abs=1e-4, rel=1e-3)


def test_zoo_sensitivity_is_the_projectors_finite_difference(network):
    features = torch.randn(7, 32, generator=torch.Generator().manual_seed(0))
    nudged, projector = 0.01 * zoo_prune.directions(32), network.vision.projector
    change = projector(features[:, None] + nudged) - projector(features[:, None] - nudged)
    expected = (change.norm(dim=-1) / 0.02).mean(1)
    torch.testing.assert_close(
        zoo_prune.sensitivity(network.vision, features), expected, atol=0, rtol=1e-3
    )


def test_zoo_selection_prefers_a_distant_row_to_a_sensitive_twin():
    distance = np.array([[0, 0.1, 1, 1], [0.1, 0, 1, 1], [1, 1, 0, 1], [1, 1, 1, 0]])
    assert zoo_prune.select(np.array([11.0, 10, 6, 1]), distance, 3) == [0, 2, 1]


def test_zoo_prune_keeps_a_share_of_each_tile_and_every_newline(network, run):
    # Two stacked tiles, cut to 8 rows of 14: the overview keeps 196 // 3, and each tile 56 // 3.
    _, account = run([request(0)], prune="zoo-prune")
    assert (account.visual_tokens, account.kept_visual_tokens) == (196 + 8 * 15, 65 + 2 * 18 + 8)


@pytest.mark.parametrize("offset", [-200, -60, 60, 200])
def test_bfloat16_attention_survives_scores_far_from_zero(offset):
    # Whole scores, which bfloat16 holds exactly. One key stands well above the rest.
    q, k = torch.zeros(2, 1, 600, 2, 16)
    v = torch.randn(1, 600, 2, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    q[..., 0], k[..., 0] = 4, offset - 20
    k[:, 7, :, 0], q[:, ::2, 1] = offset, 0
    expected = kernels.attend(q, k, v.float())
    attended = kernels.attend(q.bfloat16(), k.bfloat16(), v)
    torch.testing.assert_close(attended.float(), expected, atol=0.02, rtol=0)


def test_bfloat16_attention_head_by_head_matches_the_fused_kernel():
    q, k, v = torch.randn(3, 2, 1100, 3, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    expected = kernels.attend(q.float(), k.float(), v.float())
    torch.testing.assert_close(kernels.attend(q, k, v).float(), expected, atol=0.02, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(1,), (33,), (1001,), (3, 81)])
def test_packed_cpu_products_match_torchs_at_any_row_count(dtype, shape):
    if not cpu.can_pack(torch.device("cpu"), dtype):
        pytest.skip("oneDNN cannot run this dtype here")
    torch.manual_seed(0)
    linear, x = (
        torch.nn.Linear(48, 20, dtype=dtype).requires_grad_(False),
        torch.randn(*shape, 48).to(dtype),
    )
    torch.testing.assert_close(cpu.PackedLinear(linear.weight, linear.bias)(x), linear(x))


def test_a_cpu_with_no_16_bit_units_gets_the_same_products_and_attention(monkeypatch):
    torch.manual_seed(0)
    linear = torch.nn.Linear(48, 20, dtype=torch.bfloat16).requires_grad_(False)
    q, k, v = torch.randn(3, 2, 9, 3, 48).bfloat16()
    expected = kernels.attend(q.float(), k.float(), v.float()).bfloat16()
    monkeypatch.setattr(cpu, "has_units_for", lambda dtype: False)
    monkeypatch.setattr(cpu, "_WIDENED_VALUES", 48 * 7)
    widened = speedups.faster_linear("backbone.head", linear, None, packs=True)
    assert isinstance(widened, cpu.WidenedLinear)
    torch.testing.assert_close(widened(q), linear(q))
    assert torch.equal(kernels.attend(q, k, v), expected)


def test_an_aligned_head_has_only_its_own_logits():
    x, weight = torch.randn(2, 77, 16, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(speedups.AlignedLinear(weight)(x), x @ weight.T)
