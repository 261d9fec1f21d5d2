"""Through the real lmms-eval, offline."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from lown_cli import LownError
from lown_cli.evaluation.lmms.hooks import REASON_THEN_CHOOSE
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
    assert prompt(mlvu, doc) == "What?" + REASON_THEN_CHOOSE
    [metric] = mlvu.metric_list
    item = mlvu.process_results(doc, ["<think>(A)?</think>(E) Dancing"])[metric["metric"]]
    assert metric["aggregation"]([item]) == pytest.approx(100 / 9)


def test_egoschema_asks_for_reasoning_and_never_guesses(tasks_of):
    egoschema = tasks_of("vidlada")["lown_egoschema"]
    doc = {"question": "What?", "option": ["A. Up.", "B. Down."], "answer": "1"}
    assert prompt(egoschema, doc) == "What?\nA. Up.\nB. Down." + REASON_THEN_CHOOSE
    replies = ["<think>A. Up.</think>B", *["<think>B"] * 19]
    items = [egoschema.process_results(doc, [reply])["score"] for reply in replies]
    assert egoschema.metric_list[0]["aggregation"](items, None) == 1 / 20


def test_mmbench_asks_the_papers_judge_and_never_guesses(tasks_of, monkeypatch):
    mmbench, asked = tasks_of("llada-v")["lown_mmbench"], set()

    def post(evaluator, payload):
        asked.add((evaluator.API_URL, payload["model"]))
        return {"choices": [{"message": {"content": "No idea"}}]}

    monkeypatch.delenv("MODEL_VERSION", raising=False)
    monkeypatch.setattr("lmms_eval.tasks.mmbench.en_utils.API_URL", "judge/v1")
    monkeypatch.setattr("lmms_eval.tasks.mmbench.en_utils.MMBench_Evaluator._post_request", post)
    doc = dict.fromkeys(("question", "hint", "source", "split", "category", "L2-category"), "x")
    doc |= {"answer": "A", "A": "red", "B": "blue", "C": "green", "D": "pink"}
    [metric] = mmbench.metric_list
    items = [
        mmbench.process_results(doc | {"index": index}, [reply])[metric["metric"]]
        for index, reply in enumerate(["A", *["Hard to say"] * 19])
    ]
    assert metric["aggregation"](items) == pytest.approx(5)
    assert asked == {("judge/v1/chat/completions", "gpt-3.5-turbo-0125")}


def test_mathvista_asks_the_papers_judge(tasks_of, monkeypatch):
    mathvista, asked = tasks_of("llada-v")["lown_mathvista"], []

    def evaluate(request):
        asked.append(request.config.model_name)
        return SimpleNamespace(success=True, content="7")

    monkeypatch.delenv("MODEL_VERSION", raising=False)
    evaluator = "lmms_eval.tasks.mathvista.mathvista_evals.MathVistaEvaluator"
    monkeypatch.setattr(f"{evaluator}.server", SimpleNamespace(evaluate=evaluate))
    doc = {"question_type": "free_form", "answer_type": "integer", "choices": [], "answer": "7"}
    doc |= {"query": "Sum?", "pid": 1, "metadata": {}}
    assert mathvista.process_results(doc, ["So, seven"])["llm_as_judge_eval"]["true_false"]
    assert asked == ["gpt-4o-2024-08-06"]


def test_the_papers_table_reads_metrics_that_the_tasks_have(tasks_of):
    from lown_cli.evaluation.paper.runs import METRICS

    tasks = tasks_of("llada-v")
    for name, (metrics, _) in METRICS.items():
        listed = tasks[f"lown_{name.lower().replace('-', '_')}"].metric_list
        assert set(metrics) <= {each["metric"] for each in listed}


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
