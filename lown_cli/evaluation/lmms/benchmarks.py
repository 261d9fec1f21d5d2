"""Each family's settings for each benchmark. docs/benchmarks.md says whose choice each one is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lown_cli.evaluation.lmms import scoring


@dataclass(frozen=True)
class Benchmark:
    builtin: str  # lmms-eval's name for the task that this one extends
    file: str  # where lmms-eval keeps that task
    generation: Mapping[str, Any]
    # These two replace the built-in task's own, where they are given.
    prompt: Mapping[str, Any] = field(default_factory=dict)
    scorer: scoring.Scorer | None = None


def _stock(folder: str, builtin: str, **generation: Any) -> Benchmark:
    return Benchmark(builtin, f"{folder}/{builtin}.yaml", generation)


def _regenerated(benchmark: Benchmark, **generation: Any) -> Benchmark:
    return replace(benchmark, generation=generation)


_LLADA_V = {
    "mathvista": replace(
        _stock("mathvista", "mathvista_testmini_cot", length=96, steps=48, think=True),
        prompt={"shot_type": "reason-first", "shot": 0, "use_caption": False, "use_ocr": False},
    ),
    "scienceqa": _stock("scienceqa", "scienceqa_img", length=16),
    "chartqa": _stock("chartqa", "chartqa", length=16, stop=["\n"]),
    "mme": _stock("mme", "mme", length=2),
    "mmbench": _stock("mmbench", "mmbench_en_dev", length=2),
    "docvqa": replace(
        _stock("docvqa", "docvqa_val", length=32, steps=16),
        prompt={
            "pre_prompt": "",
            "post_prompt": "\nGive the reason and then write your final answer in the format "
            "'Answer: X' where X is the answer to the question.",
        },
        scorer=scoring.score_docvqa,
    ),
    "gqa": _stock("gqa", "gqa", length=16),
    "llava_bench": Benchmark(
        "llava_in_the_wild", "llava-in-the-wild/llava-in-the-wild.yaml", {"length": 128}
    ),
    "egoschema": _stock("egoschema", "egoschema_subset", length=2, frames=32),
    "mlvu": replace(
        _stock("mlvu", "mlvu_test", length=2, frames=32),
        prompt={"post_prompt": "\nOnly give the best option.\nBest option: ("},
        scorer=scoring.score_mlvu,
    ),
}

_VIDLADA = _LLADA_V | {
    name: _regenerated(_LLADA_V[name], length=2, frames=64, fps=1) for name in ("egoschema", "mlvu")
}

# LaViDa takes no video.
_LAVIDA = {
    "mathvista": _stock("mathvista", "mathvista_testmini_format", length=100),
    "scienceqa": _stock("scienceqa", "scienceqa_img", length=16),
    "chartqa": _stock("chartqa", "chartqa", length=16),
    "mme": _stock("mme", "mme", length=16),
    "mmbench": _stock("mmbench", "mmbench_en_dev", length=100),
    "docvqa": _stock("docvqa", "docvqa_val", length=32),
    "gqa": _stock("gqa", "gqa", length=16),
    "llava_bench": _regenerated(_LLADA_V["llava_bench"], length=4096),
}

BENCHMARKS = {"llada-v": _LLADA_V, "lavida": _LAVIDA, "vidlada": _VIDLADA}
