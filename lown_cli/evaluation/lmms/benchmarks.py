"""The LOWN paper's settings for our tasks, and the model authors' for built-in ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from lown_cli.evaluation.lmms import hooks


@dataclass(frozen=True)
class Benchmark:
    file: str  # where lmms-eval keeps the task that this one extends
    generation: Mapping[str, Any]
    # These replace the built-in task's own, where they are given.
    prompt: Mapping[str, Any] = field(default_factory=dict)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    aggregation: Callable[..., float] | None = None


_SHORT = {"length": 16}
# The prompt itself asks for reasoning, so no tag is added.
_REASONED_VIDEO = {"length": 128, "block_length": 32, "frames": 32, "fps": 1, "tagged": False}

_IMAGES = {
    "mathvista": Benchmark(
        "mathvista/mathvista_testmini_cot.yaml",
        {"length": 100, "steps": 50, "think": True},
        {"shot_type": "reason-first", "shot": 0, "use_caption": False, "use_ocr": False},
        {"process_results": hooks.score_mathvista},
    ),
    "scienceqa": Benchmark("scienceqa/scienceqa_img.yaml", _SHORT),
    "chartqa": Benchmark("chartqa/chartqa.yaml", {"length": 16, "stop": ["\n"]}),
    "mme": Benchmark("mme/mme.yaml", _SHORT),
    "mmbench": Benchmark(
        "mmbench/mmbench_en_dev.yaml", _SHORT, aggregation=hooks.aggregate_mmbench
    ),
    "docvqa": Benchmark(
        "docvqa/docvqa_val.yaml",
        {"length": 32, "steps": 16},
        {
            "pre_prompt": "",
            "post_prompt": "\nGive the reason and then write your final answer in the format "
            "'Answer: X' where X is the answer to the question.",
        },
        {"process_results": hooks.score_docvqa},
    ),
    "gqa": Benchmark("gqa/gqa.yaml", _SHORT),
    "llava_bench": Benchmark(
        "llava-in-the-wild/llava-in-the-wild.yaml", {"length": 64, "steps": 32}
    ),
}
_VIDEO = {
    "egoschema": Benchmark(
        "egoschema/egoschema_subset.yaml",
        _REASONED_VIDEO,
        functions={"doc_to_text": hooks.ask_egoschema, "process_results": hooks.score_egoschema},
    ),
    "mlvu": Benchmark(
        "mlvu/mlvu_test.yaml",
        _REASONED_VIDEO,
        {"post_prompt": hooks.REASON_THEN_CHOOSE},
        {"process_results": hooks.score_mlvu},
    ),
}
# LaViDa takes no video, and its authors keep lmms-eval's prompts.
_LAVIDA = _IMAGES | {
    "mathvista": replace(
        _IMAGES["mathvista"], file="mathvista/mathvista_testmini_format.yaml", prompt={}
    ),
    "docvqa": replace(_IMAGES["docvqa"], prompt={}, functions={}),
}
BENCHMARKS = {"llada-v": _IMAGES | _VIDEO, "lavida": _LAVIDA, "vidlada": _IMAGES | _VIDEO}

_OF_LLADA_V: dict[str, Mapping[str, Any]] = {
    "mathvista_testmini_cot": {"length": 96, "steps": 48, "think": True},
    "chartqa": {"length": 16, "stop": ["\n"]},
    "docvqa_val": {"length": 32, "steps": 16},
    "llava_in_the_wild": {"length": 128},
    **dict.fromkeys(("scienceqa_img", "gqa"), _SHORT),
    **{task: {"length": 2} for task in ("mme", "mmbench_en_dev")},
}
_CLIP_TASKS = ("egoschema_subset", "mlvu_test")
# By lmms-eval's name for the task. docs/benchmarks.md says which of them we had to choose.
BUILTIN_BUDGETS: dict[str, dict[str, Mapping[str, Any]]] = {
    "llada-v": _OF_LLADA_V | {task: {"length": 2, "frames": 32} for task in _CLIP_TASKS},
    "vidlada": _OF_LLADA_V | {task: {"length": 2, "frames": 64, "fps": 1} for task in _CLIP_TASKS},
    "lavida": {
        **{task: {"length": 100} for task in ("mathvista_testmini_format", "mmbench_en_dev")},
        **dict.fromkeys(("scienceqa_img", "chartqa", "mme", "gqa"), _SHORT),
        "docvqa_val": {"length": 32},
        "llava_in_the_wild": {"length": 4096},
    },
}
