"""Scores one answer against its references, from 0 to 1."""

import math
import re
import string
from collections.abc import Callable, Sequence

from lown_cli.evaluation.letters import SPACED, UNSPACED, choice_letter, named_letter

Metric = Callable[[str, Sequence[str]], float]

# A decimal point or a minus sign stays, so that 3.5 is not 35.
_PUNCTUATION = re.compile(rf"(?!(?<=\d)\.\d|(?<!\w)-\d)[{re.escape(string.punctuation)}]")
_WORD = re.compile(rf"{SPACED}+|(?=\w)[{UNSPACED}]")


def exact(answer: str, reference: str) -> float:
    return _PUNCTUATION.sub("", answer.lower()) == _PUNCTUATION.sub("", reference.lower())


def contains(answer: str, reference: str) -> float:
    """As whole words and whole numbers: "red" is not in "hundred", nor "5" in "3.5"."""
    answer, reference = _collapsed(answer.casefold()), _collapsed(reference.casefold())
    before = rf"(?<!{SPACED})" * bool(re.match(SPACED, reference))
    after = rf"(?!{SPACED})" * bool(re.match(SPACED, reference[-1:]))
    before += r"(?<!\d[.,])" * reference[:1].isdigit()
    after += r"(?![.,]\d)" * reference[-1:].isdigit()
    return bool(re.search(before + re.escape(reference) + after, answer))


def relaxed(answer: str, reference: str) -> float:
    # The models' own evaluations remove one final full stop before scoring.
    answer, reference = answer.removesuffix("."), reference.removesuffix(".")
    given, wanted = _number(answer), _number(reference)
    if given is not None and wanted:
        return abs(given - wanted) / abs(wanted) <= 0.05
    return answer.lower() == reference.lower()


def anls(answer: str, reference: str) -> float:
    from rapidfuzz.distance import Levenshtein

    distance = Levenshtein.distance(_collapsed(answer.lower()), _collapsed(reference.lower()))
    similarity = 1 - distance / max(len(answer), len(reference), 1)
    return similarity if similarity >= 0.5 else 0.0


def _collapsed(text: str) -> str:
    return " ".join(text.split())


def _number(text: str) -> float | None:
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_CONTRACTIONS = (
    "ain't aren't can't could've couldn't didn't doesn't don't hadn't hasn't haven't he'd he's "
    "how'd how'll how's i'm i've isn't it'd it'll ma'am mightn't might've mustn't must've needn't "
    "o'clock oughtn't shan't she's should've shouldn't that's there'd there're there's they'd "
    "they'll they're they've wasn't we've weren't what'll what're what's what've when's where'd "
    "where's where've who'd who'll who's who've why'll why're why's won't would've wouldn't y'all "
    "you'd you'll you're you've"
)
_VQA_WORDS = (
    {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}
    | {word.replace("'", ""): word for word in _CONTRACTIONS.split()}
    | {"none": "0", "a": "", "an": "", "the": ""}
)


def vqa(answer: str, references: Sequence[str]) -> float:
    normal = _vqa_normal(answer)
    matches = [_vqa_normal(reference) == normal for reference in references]
    # Leaving one out of fewer than four could never reach the three that full marks need.
    if len(matches) < 4:
        return any(matches)
    return sum(min(1, (sum(matches) - own) / 3) for own in matches) / len(matches)


def _vqa_normal(text: str) -> str:
    text = original = _collapsed(text)
    for mark in ';/[]"{}()=+\\_-><@`,?!':
        is_deleted = (
            f"{mark} " in original or f" {mark}" in original or re.search(r"\d,\d", original)
        )
        text = text.replace(mark, "" if is_deleted else " ")
    words = re.sub(r"\.(?!\d)", "", text).lower().split()
    return _collapsed(" ".join(_VQA_WORDS.get(word, word) for word in words))


def choice(answer: str, reference: str) -> float:
    wanted = named_letter(reference)
    return bool(wanted) and choice_letter(answer) == wanted


def similarity(answer: str, other: str) -> float:
    """ROUGE-L's F-measure: the share of their words that two texts have in the same order."""
    from rapidfuzz.distance import Indel

    if answer == other:
        return 1.0
    words, others = (_WORD.findall(text.casefold()) for text in (answer, other))
    return Indel.normalized_similarity(words, others) if words or others else 0.0


def _best_of(score: Callable[[str, str], float]) -> Metric:
    return lambda answer, references: max(score(answer, reference) for reference in references)


METRICS: dict[str, Metric] = {
    "exact": _best_of(exact),
    "contains": _best_of(contains),
    "relaxed": _best_of(relaxed),
    "anls": _best_of(anls),
    "vqa": vqa,
    "choice": _best_of(choice),
}
