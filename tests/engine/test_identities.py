"""Settings that must give the same answers, on the parity checkpoints."""

import pytest

from tests.support import FAMILIES, PARITY, cases, essence

SMALL_CASES = {
    "llada-v": ("stop-384x384", "blocks-stop-384x384", "two-images"),
    "lavida": ("586x640-L16-S8", "1280x427-L16-S8-shift", "333x1100-L11-S4"),
    "vidlada": ("short-4-frames-stop", "ntsc-1-frame", "long-3-frames-one-step"),
}
METHODS = [
    {"decoder": "klass", "confidence": 0.5, "divergence": 0.5},
    {"decoder": "threshold", "cache": "fast-dllm", "refresh": 3},
    {"decoder": "random", "prune": "zoo-prune"},
    {"decoder": "routing-only", "cache": "prefix", "prune": "redvtp"},
    {"cache": "fast-dllm", "refresh": 4, "factor": 1, "prune": "redvtp"},
    {"decoder": "periodic", "period": 2, "max_looks": 1, "prune": "redvtp"},
]


@pytest.fixture(params=FAMILIES)
def answers(request, model_of):
    family = request.param
    records = [case for case in cases(family) if case["id"] in SMALL_CASES[family]]

    def answers(batch_size=16, **options):
        model = model_of(family, batch_size=batch_size)
        results = list(model.answer(records, media_root=PARITY / family, trace=True, **options))
        assert all(result["trace"] for result in results)
        return list(map(essence, results))

    return answers


def test_settings_that_do_nothing_change_nothing(answers):
    plain = answers()
    assert answers(prune="redvtp", keep=1) == plain
    assert answers(prune="zoo-prune", keep=1) == plain
    assert answers(cache="fast-dllm", refresh=1) == plain
    assert answers(probe="audit") == plain
    assert answers(max_looks=1000) == plain


def test_a_period_of_one_is_the_baseline(answers):
    plain = answers(decoder="baseline")
    assert answers(decoder="periodic", period=1) == plain
    assert answers(decoder="baseline", probe="dependence") == plain


def test_a_probe_leaves_caches_and_pruning_alone(answers):
    options = {"cache": "fast-dllm", "refresh": 3, "prune": "redvtp"}
    assert answers(probe="audit", **options) == answers(**options)


@pytest.mark.parametrize("options", METHODS, ids=lambda options: options.get("decoder", "lown"))
def test_packed_equals_alone(answers, options):
    assert answers(**options) == answers(batch_size=1, **options)
