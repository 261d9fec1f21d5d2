"""The rules of the integration, which hold without lmms-eval installed."""

import pytest

from lown_cli import LownError
from lown_cli.evaluation.lmms.arguments import harness_keywords, read_arguments
from lown_cli.evaluation.lmms.benchmarks import BENCHMARKS
from lown_cli.evaluation.lmms.conventions import plan, tidy
from lown_cli.evaluation.lmms.hooks import chosen_option, final_answer
from tests.support import FAMILIES

STOCK = {"max_new_tokens": 256, "until": ["\n\n"], "temperature": 0.0}


@pytest.fixture
def config_of(model_of):
    return lambda family: model_of(family).checkpoint.config


@pytest.mark.parametrize(
    ("family", "task", "tag", "options"),
    [
        ("llada-v", "mathvista_testmini_cot", " /think", {"length": 96, "steps": 48}),
        ("llada-v", "chartqa", " /no_think", {"length": 16, "stop": ["\n"]}),
        ("llada-v", "mme", " /no_think", {"length": 2}),
        ("llada-v", "unlisted", " /no_think", {"length": 2}),
        ("vidlada", "mlvu_test", "/no_think", {"length": 2, "frames": 64, "fps": 1}),
        ("lavida", "mmbench_en_dev", "", {"length": 100, "block_length": 100}),
        ("lavida", "unlisted", "", {"length": 256, "block_length": 128}),
        ("demo", "unlisted", " /no_think", {"length": 16}),
    ],
)
def test_built_in_tasks_get_the_authors_settings(config_of, family, task, tag, options):
    planned = plan(config_of(family), task, STOCK, {})
    assert (planned.tag, planned.options) == (tag, options)


@pytest.mark.parametrize(
    ("generation", "model_args", "options"),
    [
        ({"length": 32, "steps": 16}, {"length": 8}, {"length": 8}),
        ({"length": 32, "steps": 16}, {"steps": 8}, {"length": 32, "steps": 8}),
        ({"frames": 64, "fps": 1}, {"frames": 32}, {"length": 2, "frames": 32}),
        ({"steps": 1}, {"decoder": "threshold"}, {"length": 2, "decoder": "threshold"}),
        ({}, {"stop": "\\n"}, {"length": 2, "stop": ["\n"]}),
    ],
)
def test_model_args_override_the_task(config_of, generation, model_args, options):
    assert plan(config_of("vidlada"), "task", generation, model_args).options == options


def test_another_familys_task_is_refused(config_of):
    with pytest.raises(LownError, match="written for llada-v, but the model is lavida"):
        plan(config_of("lavida"), "lown_mme", {"family": "llada-v"}, {})


# Length, steps and block.
PAPER = {
    **dict.fromkeys(("scienceqa", "chartqa", "mme", "mmbench", "gqa"), (16, 16, 16)),
    **dict.fromkeys(("egoschema", "mlvu"), (128, 128, 32)),
    "mathvista": (100, 50, 100),
    "docvqa": (32, 16, 32),
    "llava_bench": (64, 32, 64),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_our_tasks_have_the_papers_budgets(model_of, config_of, family):
    tags = config_of(family).family
    for name, benchmark in BENCHMARKS[family].items():
        planned = plan(config_of(family), f"lown_{name}", benchmark.generation, {})
        settings = model_of(family).settings(planned.options)
        assert (settings.length, settings.steps, settings.block_length) == PAPER[name]
        assert settings.stop == ("\n",) * (name == "chartqa")
        if name in ("egoschema", "mlvu"):
            assert (settings.frames, settings.fps, planned.tag) == (32, 1, "")
        else:
            assert planned.tag == (tags.reasoning_tag if name == "mathvista" else tags.direct_tag)


@pytest.mark.parametrize(
    ("family", "tidied"), [("llada-v", "!! Yes."), ("vidlada", "!! Yes."), ("lavida", "Yes..")]
)
def test_replies_are_tidied_by_family(config_of, family, tidied):
    assert tidy("!! Yes..", config_of(family).family) == tidied


@pytest.mark.parametrize(
    ("reply", "option"),
    [
        ("(E) Dancing", "E"),
        ("<think>The answer is (A)?</think> F", "F"),
        ("<think>(A)</think><answer>B</answer>", "B"),
        ("<think>The answer is A, unless", ""),
        ("<think>A</think>", ""),
    ],
)
def test_only_what_follows_the_reasoning_is_scored(reply, option):
    assert chosen_option(reply, 6) == option


@pytest.mark.parametrize(
    ("reply", "answer"), [("Answer: no. So,\nAnswer: 1987 ", "1987"), ("1987", "1987")]
)
def test_docvqa_reads_the_last_answer(reply, answer):
    assert final_answer(reply) == answer


@pytest.mark.parametrize(
    ("batch_size", "keywords"), [(1, {}), ("1", {}), ("auto:4", {}), ("8", {"batch_size": 8})]
)
def test_the_default_batch_size_leaves_packing_on(batch_size, keywords):
    flags = {"batch_size": batch_size, "max_batch_size": None, "device": None}
    assert read_arguments(harness_keywords(flags)).keywords == keywords


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"decodr": "lown"}, "Did you mean 'decoder'"),
        ({"conv_template": "llada"}, "It takes: allow_failures, attention"),
        ({"preset": "short"}, "the task words the prompt"),
        ({"keep": 0.5}, "needs --prune"),
        ({"fp8": "no"}, "true or false"),
        ({"batch_size": 0}, "whole number"),
    ],
)
def test_bad_model_args_are_explained(given, message):
    with pytest.raises(LownError, match=message):
        read_arguments(given)


def test_writing_tasks_without_lmms_eval_names_the_extra(lown, tmp_path, monkeypatch):
    monkeypatch.setattr("lown_cli.evaluation.lmms.task_files.find_spec", lambda name: None)
    assert "'.[lmms-eval]'" in lown("lmms-tasks", tmp_path, status=2).stderr
