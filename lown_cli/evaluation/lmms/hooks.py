"""The functions that our task files put in place of lmms-eval's, to follow the paper's protocol."""

import os
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from lown_cli.evaluation.letters import choice_letter

Doc = Mapping[str, Any]

# LLaVA-Bench's judge in the paper is lmms-eval's default. MODEL_VERSION overrides all three.
MATHVISTA_JUDGE, MMBENCH_JUDGE = "gpt-4o-2024-08-06", "gpt-3.5-turbo-0125"
MMBENCH_METRIC = "gpt_eval_score"
REASON_THEN_CHOOSE = (
    "\nReason between <think> and </think>, and then answer with the option's letter."
)


def final_answer(reply: str) -> str:
    """What follows the last "Answer:", or the whole reply if it has none."""
    return reply.rpartition("Answer:")[2].strip()


def chosen_option(reply: str, options: int) -> str:
    """The letter after </think>. Reasoning that never ends has given none."""
    verdict = reply.rpartition("</think>")[2].partition("<think>")[0]
    return choice_letter(verdict, ascii_uppercase[:options])


def score_docvqa(doc: Doc, replies: Sequence[str]) -> dict[str, Any]:
    from lmms_eval.api.metrics import anls

    return anls(references=doc["answers"], predictions=[final_answer(replies[0])])


def score_mathvista(doc: Doc, replies: Sequence[str]) -> dict[str, Any]:
    # Imported by its name, this is another copy than the built-in tasks load from its file.
    from lmms_eval.tasks.mathvista import utils

    utils.mathvista_evaluator.gpt_model = os.environ.get("MODEL_VERSION", MATHVISTA_JUDGE)
    return utils.mathvista_process_results(doc, replies)


def aggregate_mmbench(items: Sequence[Doc]) -> float:
    """Where neither the rules nor the judge find a letter, the built-in task guesses one."""
    from lmms_eval.tasks.mmbench.en_utils import API_KEY, API_URL, MMBench_Evaluator

    # The other judges take the API's base.
    url = (
        API_URL.rstrip("/") + "/chat/completions"
        if API_URL.rstrip("/").endswith("/v1")
        else API_URL
    )
    judge = os.environ.get("MODEL_VERSION", MMBENCH_JUDGE)
    evaluator = MMBench_Evaluator(API_KEY=API_KEY, API_URL=url, model_version=judge)
    extract = evaluator.extract_answer_from_item

    def without_guessing(item: Doc) -> tuple[str, str]:
        letter, reason = extract(item)
        return "" if reason.startswith("Failed to predict") else letter, reason

    evaluator.extract_answer_from_item = without_guessing
    return 100 * float(evaluator.eval_result(items, eval_method="openai")[0])


def ask_egoschema(doc: Doc, lmms_eval_specific_kwargs: object = None) -> str:
    """The built-in task ignores any suffix that it is given."""
    return "\n".join([doc["question"], *doc["option"]]) + REASON_THEN_CHOOSE


def score_egoschema(doc: Doc, replies: Sequence[str]) -> dict[str, Any]:
    """The built-in scorer reads the reasoning too, and guesses if it finds no letter."""
    letter = chosen_option(replies[0], len(doc["option"]))
    index = ascii_uppercase.index(letter) if letter else -1
    return {"score": {"pred": index, "ground_truth": doc["answer"]}}


def score_mlvu(doc: Doc, replies: Sequence[str]) -> dict[str, Any]:
    """The test set has options A to F, but the built-in scorer reads only A to D."""
    item = {
        "question_id": doc["question"],
        "task_type": doc["task_type"],
        "pred_answer": chosen_option(replies[0], 6),
        "answer": doc["answer"],
    }
    # The built-in task spells its metric this way.
    return {"mlvu_percetion_score": item}
