"""Each GPU path against the plain one. Run with `pytest -m gpu -s` to see the measured rates."""

from dataclasses import replace
from itertools import zip_longest
from statistics import fmean

import pytest
import torch

from lown_cli.bench.stand_in import make_job, random_network
from lown_cli.bench.workloads import WORKLOADS
from lown_cli.engine.attention import packing_order
from lown_cli.engine.encoder import Encoder
from lown_cli.engine.forward import open_slot_logits
from lown_cli.engine.item import Item
from lown_cli.engine.tuning import ATTENTION_KERNELS
from lown_cli.models import speedups
from tests.support import FAMILIES, PARITY, cases, read_jsonl
from tests.test_parity import RECORDED, check_recorded

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def true_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize(("family", "method"), RECORDED)
def test_float32_gives_the_authors_results(model_of, family, method):
    check_recorded(model_of(family, device="cuda"), family, method)


@pytest.mark.parametrize(
    "options",
    [{"decoder": "klass"}, {"prune": "redvtp", "cache": "fast-dllm"}, {"prune": "zoo-prune"}],
    ids=str,
)
def test_other_methods_match_the_cpu(model_of, options):
    on_cpu, on_gpu = (
        [
            result["answer"]
            for result in model.answer(cases("lavida")[:3], media_root=PARITY / "lavida", **options)
        ]
        for model in (model_of("lavida"), model_of("lavida", device="cuda"))
    )
    assert on_gpu == on_cpu


def packed_logits(network, kernel="auto", cache="none"):
    """One round at the real width: FULL and TEXT-ONLY passes of three items."""
    workload = replace(WORKLOADS["worked"], cache=cache)
    jobs = [make_job(workload, size, network.config, 0) for size in workload.media[:3]]
    with torch.inference_mode():
        items = [Item(job, network) for job in jobs]
        Encoder(network, 16384).encode(items)
        spans = sorted((span for item in items for span in item.plan()), key=packing_order)
        return open_slot_logits(network.backbone, spans, kernel)


def real_width(dtype):
    return random_network("llada-v", 2, torch.device("cuda", 0), dtype)


@pytest.fixture(scope="module")
def plain_logits():
    return packed_logits(real_width("float32"))


@pytest.mark.parametrize(
    ("path", "tolerance"),
    [
        *((path, 0.02) for path in ("auto", "flash", "cudnn", "varlen", "compile", "cache")),
        ("fp8", 0.3),
    ],
)
def test_each_fast_path_is_close_to_plain_float32(plain_logits, path, tolerance):
    network = real_width("float16")
    if path == "fp8":
        speedups.use_fp8(network.backbone)
    if path in ("compile", "fp8"):
        speedups.compile_blocks(network.backbone)
    kernel = path if path in ATTENTION_KERNELS else "auto"
    logits = packed_logits(network, kernel, "fast-dllm" if path == "cache" else "none").float()
    assert (logits - plain_logits).norm() / plain_logits.norm() < tolerance


def test_a_round_never_waits_for_the_device():
    network = real_width("float16")
    torch.cuda.set_sync_debug_mode("error")
    try:
        logits = packed_logits(network)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logits.isfinite().all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_how_often_half_precision_and_packing_change_a_token(model_of, lown, tmp_path, dtype):
    lown("samples", tmp_path, "--charts", 200, "--clips", 0)
    sets = {
        "demo": (read_jsonl(tmp_path / "charts.jsonl"), tmp_path),
        FAMILIES[0]: (cases(FAMILIES[0]), PARITY / FAMILIES[0]),
    }

    def tokens(name, **keywords):
        results = model_of(name, device="cuda", **keywords).answer(
            sets[name][0], media_root=sets[name][1], trace=True
        )
        return [result["token_ids"] for result in results]

    def changed(ours, theirs):
        return fmean(
            a != b for pair in zip(ours, theirs, strict=True) for a, b in zip_longest(*pair)
        )

    rates = {}
    for name in sets:
        plain, alone, packed = (
            tokens(name),
            tokens(name, dtype=dtype, batch_size=1),
            tokens(name, dtype=dtype),
        )
        rates[name] = {"precision": changed(alone, plain), "packing": changed(packed, alone)}
    print(f"\n{torch.cuda.get_device_name()}, {dtype}, share of tokens changed: {rates}")
    assert max(rates["demo"].values()) < 0.02
