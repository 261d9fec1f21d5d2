"""Each GPU path against the plain one. Run with `pytest -m gpu -s` to see the measured rates."""

from dataclasses import replace
from itertools import zip_longest
from statistics import fmean

import pytest
import torch

from lown_cli import LownError
from lown_cli.bench import trial
from lown_cli.bench.stand_in import make_job, random_network
from lown_cli.bench.timing import drain
from lown_cli.bench.workloads import MASK, WORKLOADS
from lown_cli.engine import predictions
from lown_cli.engine.engine import Engine
from lown_cli.engine.start import check_tuning
from lown_cli.engine.tuning import Tuning
from tests.support import FAMILIES, PARITY, cases
from tests.test_parity import RECORDED, check_recorded

pytestmark = pytest.mark.gpu


CUDA = torch.device("cuda", 0)
DEFAULT = trial.Path("cuda:0", "float16")


@pytest.mark.parametrize(("family", "method"), RECORDED)
def test_float32_gives_the_authors_results(model_of, family, method):
    if any("video" in case for case in cases(family)):
        pytest.importorskip("av")
    check_recorded(model_of(family, device="cuda"), family, method)


@pytest.mark.parametrize(
    "options",
    [
        {"decoder": "klass"},
        {"prune": "redvtp", "cache": "fast-dllm"},
        {"prune": "zoo-prune"},
        {"prune": "redvtp", "max_looks": 1},
    ],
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


@pytest.fixture(scope="module")
def float32():
    return trial.run(replace(DEFAULT, dtype="float32"), timed=False)


@pytest.mark.parametrize(
    "path",
    [DEFAULT, replace(DEFAULT, dtype="bfloat16"), *trial.faster_paths(DEFAULT)],
    ids=lambda path: " ".join(path.flags("")),
)
def test_each_path_is_close_to_float32(float32, path):
    try:
        check_tuning(path.tuning, CUDA, path.dtype)
    except LownError as error:
        pytest.skip(str(error))
    torch.compiler.reset()  # Or earlier paths would use up its limit on graphs.
    assert trial.judge(path, trial.run(path, timed=False), float32).problem is None


@pytest.mark.parametrize("workload", ["worked", "cached-lown"])
def test_a_round_waits_for_the_device_only_to_fetch_its_predictions(monkeypatch, workload):
    network = random_network("llada-v", 2, CUDA, "float16", Tuning())
    engine, items = Engine(network, [MASK], Tuning()), WORKLOADS[workload].items("mixed", 3)
    fetch, waits = predictions.fetch, torch.cuda.set_sync_debug_mode

    def allowed(*args):
        waits("default")
        fetched = fetch(*args)
        waits("error")
        return fetched

    monkeypatch.setattr(predictions, "fetch", allowed)
    monkeypatch.setattr("lown_cli.engine.engine.seconds_between", lambda *_: 0.0)
    engine.kernels.may_use_cudnn = False  # Or a wait would be taken for its fault, and retried.
    jobs = [make_job(item, network, seed) for seed, item in enumerate(items)]
    waits("error")
    try:
        drain(engine, jobs)
    finally:
        waits("default")
    assert [job.account.full_passes for job in jobs] == [13] * 3


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_how_often_half_precision_and_packing_change_a_token(model_of, dtype):
    sets = {
        "demo": (trial.charts(200), "."),
        FAMILIES[0]: (
            [case for case in cases(FAMILIES[0]) if "video" not in case],
            PARITY / FAMILIES[0],
        ),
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
