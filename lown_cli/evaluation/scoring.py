"""Scores a run's results against the references that their records carry."""

from collections import Counter
from dataclasses import dataclass

from lown_cli.errors import LownError
from lown_cli.evaluation.choices import READINGS, chosen_by, meant_by, options_of
from lown_cli.evaluation.metrics import METRICS
from lown_cli.evaluation.references import USUAL_KEY, values_at
from lown_cli.results.result import Answer, Result, is_answer
from lown_cli.settings.form import parse_form


@dataclass(frozen=True)
class Scorer:
    """What the user asked for. None leaves it to the default."""

    metric: str | None = None
    key: str | None = None

    def references(self, record: object) -> list[str]:
        return values_at(record, self.key or USUAL_KEY)

    def no_references(self, where: object) -> LownError:
        key = self.key or USUAL_KEY
        return LownError(f"No record in {where} has a {key!r:.60}. See --reference-key.")


class Scoresheet:
    """One run's scores. A failed item is wrong, and an answer with no reference has no score.

    A reference such as "2" or "A" can name an option in two ways. The way that fits most of the
    run's records is taken, so scores are known only at the end.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self.has_references = scorer, False
        self._scores: list[float | dict[str, float] | None] = []
        self._fits: Counter[str] = Counter()
        self._metrics: set[str] = set()
        # Questions with options, whose reference names none of them.
        self._strays: list[str] = []

    @property
    def metric(self) -> str:
        return " and ".join(sorted(self._metrics)) or self._scorer.metric or "contains"

    @property
    def note(self) -> str:
        if not self._strays:
            return ""
        return f"{len(self._strays):,} references name no option, so score 0. {self._strays[0]}"

    def add(self, result: Result) -> None:
        references = self._scorer.references(result["input"])
        self.has_references |= bool(references)
        if not is_answer(result):
            self._scores.append(0.0)
        else:
            self._scores.append(self._score(result, references) if references else None)

    def scores(self) -> list[float | None]:
        if self._strays and not self._fits:
            raise LownError(
                f"No reference names one of its options. {self._strays[0]} "
                "Give another --reference-key or --metric."
            )
        order = sorted(READINGS, key=lambda name: -self._fits[name])
        return [
            score[min(score, key=order.index)] if isinstance(score, dict) else score
            for score in self._scores
        ]

    def _score(self, answer: Answer, references: list[str]) -> float | dict[str, float]:
        metric = self._scorer.metric or ("choice" if "choice" in answer else "contains")
        self._metrics.add(metric)
        if metric == "choice":
            return self._by_option(answer, references, metric) or self._stray(answer, references[0])
        if "choice" in answer and (scores := self._by_option(answer, references, metric)):
            return scores
        return max(float(METRICS[metric](text, references)) for text in _texts(answer, references))

    def _by_option(self, answer: Answer, references: list[str], metric: str) -> dict[str, float]:
        options = options_of(answer)
        chosen, scores = chosen_by(answer, written(answer), options), dict[str, float]()
        for reference in references:
            for reading, place in meant_by(reference, options).items():
                if metric == "choice":
                    score = float(place == chosen)
                else:
                    score = float(METRICS[metric](answer["answer"], [options[place]]))
                scores[reading] = max(score, scores.get(reading, 0.0))
        self._fits.update(scores.keys())
        return scores

    def _stray(self, answer: Answer, reference: str) -> float:
        start = f"Item {answer['id']!s:.60} has the reference {reference!r:.60}"
        if not (options := options_of(answer)):
            raise LownError(
                f"{start}, which is no letter, and its options are not known. Answer with "
                "--choice, or keep them in the record as 'options', or give another --metric."
            )
        if reference == str(len(options)) and not any(map(str.isdigit, options)):
            raise LownError(f"{start} for {len(options)} options, but an index counts from 0.")
        self._strays.append(f"{start}, and the options {options!r:.200}.")
        return 0.0


def written(answer: Answer) -> str:
    """What the model wrote. Of a form, that is its gaps."""
    return " ".join(answer["fields"].values()) if "fields" in answer else answer["answer"]


def _texts(answer: Answer, references: list[str]) -> list[str]:
    """A reference may be a gap's text or the whole form, but given text alone earns nothing."""
    if "fields" not in answer:
        return [answer["answer"]]
    given = " ".join(part for part in parse_form(answer["settings"]["fill"]) if type(part) is str)
    whole = [] if METRICS["contains"](given, references) else [answer["answer"]]
    return [written(answer), *answer["fields"].values(), *whole]
