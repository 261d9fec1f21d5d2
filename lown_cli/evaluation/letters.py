"""Reads which option's letter a reply gives."""

import re
import unicodedata
from string import ascii_uppercase

# The scripts that put no spaces between words, and the letters and digits of all others.
UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff"
SPACED = rf"[^\W{UNSPACED}]"
USUAL_LETTERS = ascii_uppercase[:10]

_MENTION = re.compile(
    rf"(?<!{SPACED})(?<!{SPACED}['\u2019-])"
    # "A dog", "I think", "e.g." and "5 g" are only English.
    r"(?![Aa] (?!(?:is|because|since|would|seems)\b)[a-z]|[Ii] (?!(?:is|because)\b)[a-z])"
    r"(?!a [^a-z(]|[a-z]\.[a-z])(?!(?<=[a-z]\.)[a-z]|(?<=\d )[a-z])"
    rf"[A-Za-z](?!['\u2019-]?{SPACED})"
)
_OPTION = r"[\s:*_(\['\"]*(?:(?:option|choice)\b[\s*(\[]*)?\Z"
_CLOSED = r"[\s*_)\]'\"]*"
_REJECTED_BEFORE = re.compile(
    rf"(?:\bnot(?: be)?|n't(?: be)?|\bthan|instead of|\bunlike|\bneither|\bnor|不是|不选|而非)"
    rf"{_OPTION}",
    re.IGNORECASE,
)
_REJECTED_AFTER = re.compile(
    rf"{_CLOSED}(?:(?:is|are) (?:wrong|incorrect|not|too)\b|isn't|ではな|ではあり|は違|不对|错)",
    re.IGNORECASE,
)
_ANNOUNCED = re.compile(
    r"(?:(?:answer|(?:correct|right|best) (?:option|choice))[*_]*"
    r"(?::|>| is| (?:would|should|must) be)|\b(?:option|choice)(?::| is)|\b(?:choose|pick|select)"
    rf"|答案[是为為]?|[选選][择擇]?(?![项項])|答えは|正解は|정답은){_OPTION}",
    re.IGNORECASE,
)
_AFFIRMED = re.compile(rf"{_CLOSED}(?:is (?:the )?(?:correct|right|best|answer)\b|が正|正确)")
_CONCLUDED = re.compile(rf"(?:\b(?:so|therefore|thus|hence),?(?: it is| it's)?){_OPTION}", re.I)
# How much text before a letter can say something of it.
_REACH = 48


def choice_letter(text: str, letters: str = USUAL_LETTERS) -> str:
    """The letter in the surest place, or "" if there is none that the reply does not reject."""
    text = unicodedata.normalize("NFKC", text).strip()
    ranked = [
        (_sureness(text, found), found[0].upper())
        for found in _MENTION.finditer(text)
        if found[0].upper() in letters
        and not _REJECTED_BEFORE.search(text, max(0, found.start() - _REACH), found.start())
        and not _REJECTED_AFTER.match(text, found.end())
    ]
    return max(ranked)[1] if ranked else ""


def _sureness(text: str, found: re.Match[str]) -> tuple[int, int]:
    """Of two verdicts the later stands. Of two bare mentions, the first does."""
    start, end = found.span()
    before, after = text[max(0, start - _REACH) : start], text[end : end + _REACH]
    if _ANNOUNCED.search(before) or _AFFIRMED.match(after):
        return 5, start
    if re.fullmatch(r"\W*", before) and re.match(r"[*)\].:,\n。](?! is )|\s*\Z", after):
        return 4, -start
    if _CONCLUDED.search(before):
        return 3, start
    if re.search(r"(?:\n|[.!?] )\W*\Z", before) and re.fullmatch(r"\W*", after):
        return 3, start
    if before.endswith("(") and after.startswith(")"):
        return 2, -start
    return found[0].isupper(), -start


def named_letter(reference: str) -> str:
    """The letter of "b", "(B)", "B. a dog" or "The answer is B", but none of "Vitamin C"."""
    found = re.fullmatch(
        r"(?:(?i:(?:the )?(?:correct )?(?:answer|option|choice))(?: is|:)? )?"
        r"[(\[]?([A-Za-z])(?:[.):\]]+(?:\s.*)?)?",
        unicodedata.normalize("NFKC", reference).strip(),
        re.DOTALL,
    )
    return found[1].upper() if found else ""
