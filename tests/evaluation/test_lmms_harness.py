"""Through the real lmms-eval, offline."""

import json
import os
import subprocess
import sys

import pytest

from lown_cli import LownError
from tests.support import FAMILIES, SAMPLES, read_jsonl

pytest.importorskip("lmms_eval")

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
LOCAL_TASK = """
task: local_{name}
dataset_path: json
dataset_kwargs: {{data_files: {{test: {data}}}}}
test_split: test
output_type: generate_until
doc_to_visual: !function visuals.{name}
doc_to_text: question
doc_to_target: reference
generation_kwargs: {{max_new_tokens: 4, until: [e]}}
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""
VISUALS = f"""
from PIL import Image

def charts(doc):
    return [Image.open({str(SAMPLES)!r} + "/" + doc["image"]).convert("RGB")]

def clips(doc):
    return [{str(SAMPLES)!r} + "/" + doc["video"]]
"""


def test_the_harness_gets_the_answers_of_the_api(demo, tmp_path):
    (tmp_path / "visuals.py").write_text(VISUALS)
    for name in ("charts", "clips"):
        data = json.dumps(str(SAMPLES / f"{name}.jsonl"))
        (tmp_path / f"{name}.yaml").write_text(LOCAL_TASK.format(name=name, data=data))
    command = (
        "-m lmms_eval --model lown --device cpu --include_path . --tasks local_charts,local_clips "
        "--model_args pretrained=demo,decoder=baseline,frames=4,results=kept.jsonl "
        "--limit 4 --log_samples --output_path scores"
    )
    run = subprocess.run(
        [sys.executable, *command.split()],
        cwd=tmp_path,
        env=os.environ | OFFLINE | {"HF_HOME": str(tmp_path / "hub")},
        capture_output=True,
        text=True,
    )

    # It exits 0 even when it fails.
    assert list(tmp_path.glob("scores/**/*results.json")), run.stdout + run.stderr
    kept = {result["id"]: result for result in read_jsonl(tmp_path / "kept.jsonl")}
    for name in ("charts", "clips"):
        records = [
            record | {"question": record["question"] + " /no_think"}
            for record in read_jsonl(SAMPLES / f"{name}.jsonl")[:4]
        ]
        expected = list(demo.answer(records, media_root=SAMPLES, decoder="baseline", frames=4))
        [samples] = tmp_path.glob(f"scores/**/*samples_local_{name}.jsonl")
        assert [sample["filtered_resps"] for sample in read_jsonl(samples)] == [
            result["answer"].removesuffix(".").strip() for result in expected
        ]
        for number, result in enumerate(expected):
            for key in ("answer", "full_passes", "flops", "settings"):
                assert kept[f"local_{name}/{number}"][key] == result[key]


@pytest.fixture
def tasks_of(lown, tmp_path, monkeypatch):
    """A family's task configs as lmms-eval loads them, scorers and all."""
    # MathVista's module wants a key in order to import. Nothing here calls a judge.
    for name, value in (OFFLINE | {"OPENAI_API_KEY": "unused"}).items():
        monkeypatch.setenv(name, value)

    def load(family):
        from lmms_eval.api.task import TaskConfig
        from lmms_eval.utils import load_yaml_config

        lown("lmms-tasks", tmp_path, "--model", family)
        configs = (TaskConfig(**load_yaml_config(str(path))) for path in tmp_path.glob("*.yaml"))
        return {config.task: config for config in configs}

    return load


@pytest.mark.parametrize("family", FAMILIES)
def test_every_task_loads_and_is_found(tasks_of, tmp_path, family):
    from lmms_eval.tasks import TaskManager

    tasks = tasks_of(family)
    assert len(tasks) == (8 if family == "lavida" else 10)
    found = TaskManager(include_path=str(tmp_path), include_defaults=False).all_tasks
    assert found == sorted(tasks)
    for config in tasks.values():
        assert config.dataset_path
        assert callable(config.doc_to_visual)
        assert config.generation_kwargs["family"] == family


def prompt(config, doc):
    return config.doc_to_text(doc, config.lmms_eval_specific_kwargs["default"])


def test_mlvu_has_its_suffix_and_scores_a_fifth_option(tasks_of):
    mlvu = tasks_of("vidlada")["lown_mlvu"]
    doc = {"question": "What?", "task_type": "count", "answer": "E"}
    assert prompt(mlvu, doc) == "What?\nOnly give the best option.\nBest option: ("
    [metric] = mlvu.metric_list
    item = mlvu.process_results(doc, ["(E) Dancing"])[metric["metric"]]
    assert metric["aggregation"]([item]) == pytest.approx(100 / 9)


def test_docvqa_asks_for_a_reason_and_scores_only_the_answer(tasks_of):
    docvqa = tasks_of("llada-v")["lown_docvqa"]
    doc = {"question": "What?", "answers": ["hello"]}
    assert prompt(docvqa, doc).startswith("What?\nGive the reason and then")
    scores = docvqa.process_results(doc, ["It is printed at the top. Answer: Helo"])
    assert scores == {"anls": pytest.approx(0.8)}


@pytest.mark.parametrize(
    ("family", "shot_type"), [("llada-v", "reason-first"), ("lavida", "format-prompt")]
)
def test_mathvista_is_asked_in_each_familys_way(tasks_of, family, shot_type):
    mathvista = tasks_of(family)["lown_mathvista"]
    doc = {
        "question": "Sum?",
        "question_type": "free_form",
        "answer_type": "integer",
        "choices": [],
    }
    assert mathvista.lmms_eval_specific_kwargs["default"]["shot_type"] == shot_type
    assert "Sum?" in prompt(mathvista, doc)


def test_model_args_may_name_what_the_harness_also_passes():
    from lown_cli.evaluation.lmms.model import Lown

    with pytest.raises(LownError, match=r"batch_size must be .* not 0"):
        Lown.create_from_arg_string("pretrained=demo,batch_size=0", {"batch_size": "8"})


def test_several_processes_are_refused(monkeypatch):
    from lown_cli.evaluation.lmms.model import Lown

    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(LownError, match="one lmms-eval process"):
        Lown(pretrained="demo")
