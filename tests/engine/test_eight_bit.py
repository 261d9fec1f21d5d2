"""The 8-bit layers against exact products, and whole models in 8 bits."""

import weakref

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from lown_cli import LownError, Model
from lown_cli.bench import stand_in
from lown_cli.engine import start
from lown_cli.engine.tuning import Tuning
from lown_cli.models.fp8 import Fp8Linear, why_not_fp8
from lown_cli.models.int8 import Int8Linear, PackedInt8Linear, why_not_int8
from lown_cli.models.placement import weight_bytes
from tests.support import PARITY, cases, charts, essence

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(bool(why_not_int8(CPU)), reason="this CPU has no 8-bit units")
LAYERS = pytest.mark.parametrize("layer", [Int8Linear, PackedInt8Linear])


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def error(ours, exact):
    return ((ours.float() - exact).norm(dim=1) / exact.norm(dim=1)).max()


@needs_int8
@LAYERS
@settings(max_examples=30)
@given(
    rows=st.integers(1, 70),
    width=st.sampled_from([24, 64, 96, 200]),
    outputs=st.sampled_from([61, 96]),
    dtype=st.sampled_from([torch.float32, torch.bfloat16, torch.float16]),
)
def test_int8_is_close_at_any_size_and_ignores_other_rows(layer, rows, width, outputs, dtype):
    x, weight = noise(rows, width).to(dtype), noise(outputs, width, seed=1).to(dtype)
    x[1:] *= 500
    linear = layer(weight)
    assert linear(x).dtype == dtype
    assert error(linear(x), x.float() @ weight.float().T) < 0.02
    torch.testing.assert_close(linear(x)[:1], linear(x[:1]))


@needs_int8
@LAYERS
def test_rotation_saves_the_other_channels_from_an_outlier(layer, monkeypatch):
    x, weight = noise(40, 256), noise(64, 256, seed=1)
    x[:, 5], weight[:, 5] = 100, 0
    rotated = error(layer(weight)(x), x @ weight.T)
    monkeypatch.setattr("lown_cli.models.int8._hadamard", lambda: torch.eye(64))
    assert error(layer(weight)(x), x @ weight.T) > 3 * rotated


@needs_int8
@LAYERS
def test_zeros_stay_zero_and_infinity_spoils_only_its_row(layer):
    x, weight = noise(3, 64), noise(8, 64)
    x[0], x[1, 0], weight[0] = 0, torch.inf, 0
    product = layer(weight)(x)
    assert not product[0].any() and product[2, 0] == 0
    assert product.isfinite().all(1).tolist() == [True, False, True]


@needs_int8
def test_the_cpus_layer_and_the_gpus_agree_even_compiled():
    x, weight = noise(5000, 96), noise(61, 96, seed=1)
    compiled = torch.compile(Int8Linear(weight), backend="aot_eager", dynamic=True, fullgraph=True)
    for rows in (x, x[:3]):
        assert error(compiled(rows), PackedInt8Linear(weight)(rows)) < 0.005


@pytest.mark.skipif(bool(why_not_fp8(CPU)), reason="no FP8 on the CPU in this torch")
def test_fp8_products_are_close_and_independent_of_other_rows():
    x, weight = noise(2, 32, 64)
    x[1] *= 1000
    linear = Fp8Linear(weight)
    assert error(linear(x), x @ weight.T) < 0.06
    assert torch.equal(linear(x)[:1], linear(x[:1]))


@needs_int8
def test_the_demo_keeps_its_answers(model_of, demo):
    plain, ours = (list(model.answer(charts())) for model in (demo, model_of("demo", int8=True)))
    assert [result["answer"] for result in ours] == [result["answer"] for result in plain]
    assert ours[0]["settings"]["int8"] is True


@needs_int8
@pytest.mark.parametrize(
    "options",
    [{"decoder": "klass", "prune": "zoo-prune"}, {"cache": "prefix", "prune": "redvtp"}],
    ids=str,
)
def test_int8_runs_other_methods_at_a_width_that_64_does_not_divide(model_of, options):
    model = model_of("lavida", int8=True)
    results = model.answer(cases("lavida")[:2], media_root=PARITY / "lavida", **options)
    assert all(essence(result)["answer"] for result in results)


@needs_int8
def test_only_one_of_the_blocks_weights_is_ever_held_in_full(demo):
    checkpoint, held = demo.checkpoint, []
    shards = start.Shards(checkpoint.fetch_shards())

    def fill(name, part):
        if name.startswith("model.layers.") and part.ndim == 2:
            held.append(weakref.ref(part._base))
            assert len({id(each()) for each in held if each() is not None}) == 1
        shards.copy(name, part)

    start.load(
        start.plan_network(checkpoint.config, shards), fill, CPU, "float32", Tuning(int8=True)
    )
    assert len(held) == 7 * checkpoint.config.layers


@needs_int8
def test_a_16_gb_device_is_told_that_8_bits_fit(monkeypatch):
    network = stand_in.plan_real_size("llada-v", 32)
    model = "llada-v", network.config, stand_in.count_parameters(network), CPU, "bfloat16"
    assert weight_bytes(*model[1:3], "bfloat16", eight_bit=True) == pytest.approx(9.9e9, rel=0.01)
    monkeypatch.setattr(start, "free_memory", lambda device: 15 * 2**30)
    start.check_fits(*model, Tuning(int8=True))
    with pytest.raises(LownError, match=r"needs 15\.7 GiB .* With --int8 it needs 9\.2 GiB"):
        start.check_fits(*model, Tuning())


def test_int8_is_refused_by_name_where_it_would_be_slower(monkeypatch):
    with pytest.raises(LownError, match="--int8 is faster without --compile"):
        Model("demo", device="cpu", int8=True, compile=True).load()
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    with pytest.raises(LownError, match=r"--int8 cannot run on this cpu: .*VNNI"):
        Model("demo", device="cpu", int8=True).load()
