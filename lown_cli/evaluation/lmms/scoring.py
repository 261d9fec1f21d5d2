"""Scorers that replace lmms-eval's where the models' authors read a reply differently."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

Scorer = Callable[[Mapping[str, Any], Sequence[str]], dict[str, Any]]


def final_answer(reply: str) -> str:
    """What follows the last "Answer:", or the whole reply if it has none."""
    return reply.rpartition("Answer:")[2].strip()


def chosen_option(reply: str) -> str:
    """The character before the first ")", or the whole reply if it has none."""
    before, bracket, _ = reply.strip().partition(")")
    return before[-1:] if bracket else before


def score_docvqa(doc: Mapping[str, Any], replies: Sequence[str]) -> dict[str, Any]:
    from lmms_eval.api.metrics import anls

    return anls(references=doc["answers"], predictions=[final_answer(replies[0])])


def score_mlvu(doc: Mapping[str, Any], replies: Sequence[str]) -> dict[str, Any]:
    """The test set has options A to F, but the built-in scorer reads only A to D."""
    item = {
        "question_id": doc["question"],
        "task_type": doc["task_type"],
        "pred_answer": chosen_option(replies[0]),
        "answer": doc["answer"],
    }
    # The built-in task spells its metric this way.
    return {"mlvu_percetion_score": item}
