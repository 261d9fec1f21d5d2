"""Scores results against the references that their records carry."""

import json
from dataclasses import dataclass
from typing import Any

from lown_cli.evaluation.metrics import METRICS
from lown_cli.results.result import Result, is_answer


@dataclass(frozen=True)
class Scorer:
    metric: str
    key: str = "reference"

    def references(self, result: Result) -> list[str]:
        record = result["input"]
        given = record.get(self.key) if isinstance(record, dict) else None
        texts = map(_as_text, given if isinstance(given, list) else [given])
        return [text for text in texts if text]

    def score(self, result: Result) -> float | None:
        """A failed item is wrong. An answer with no reference has no score."""
        if not is_answer(result):
            return 0.0
        references = self.references(result)
        return float(METRICS[self.metric](result["answer"], references)) if references else None


def _as_text(reference: Any) -> str:
    match reference:
        case None:
            return ""
        case str(text) | {"answer": str(text)}:  # The second is how VQA's own files list them.
            return text.strip()
        case float() if reference.is_integer():
            return str(int(reference))
    return json.dumps(reference)
