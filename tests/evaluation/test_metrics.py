import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lown_cli.evaluation.metrics import METRICS, choice_letter
from tests.support import write_jsonl


def of_ten(reference, count):
    return [reference] * count + ["other"] * (10 - count)


@pytest.mark.parametrize(
    ("metric", "answer", "references", "score"),
    [
        ("exact", "Yes.", ["yes"], 1),
        ("exact", "the cat", ["cat"], 0),
        ("exact", "t-shirt", ["t shirt"], 0),
        ("exact", "3.5", ["35"], 0),
        ("exact", "-3", ["3"], 0),
        ("exact", "1,000.", ["no", "1000"], 1),
        ("contains", "It is  RED.", ["is red"], 1),
        ("contains", "A hundred.", ["red"], 0),
        ("contains", "It is 3.5.", ["5", "3"], 0),
        ("contains", "It is 3.5.", ["3.5"], 1),
        ("contains", "它是红色的", ["红色"], 1),
        ("relaxed", "105", ["100"], 1),
        ("relaxed", "106", ["100"], 0),
        ("relaxed", "12%", ["12"], 0),
        ("relaxed", "0.0", ["0"], 0),
        ("relaxed", "2019", ["2010"], 1),
        ("relaxed", "Yes.", ["yes"], 1),
        ("anls", "Helo", ["hello"], 0.8),
        ("anls", "abxy", ["abcd"], 0.5),
        ("anls", "axyz", ["abcd"], 0),
        ("anls", "coca cola", ["Coca-Cola", "Coke"], 0.8889),
        ("vqa", "Two.", of_ten("2", 1), 0.3),
        ("vqa", "a dog", of_ten("dog", 2), 0.6),
        ("vqa", "t-shirt", of_ten("t shirt", 3), 0.9),
        ("vqa", "dont", of_ten("don't", 4), 1),
        ("vqa", "Two.", ["2"], 1),
        ("choice", "The answer is (B).", ["b"], 1),
        ("choice", "Because", ["B"], 0),
    ],
)
def test_worked_examples(metric, answer, references, score):
    assert METRICS[metric](answer, references) == pytest.approx(score, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("The answer is (B).", "B"),
        ("A dog is shown, so C", "C"),
        ("Because", ""),
        ("b", ""),
        ("A", "A"),
        ("A. a dog", "A"),
        ("A is correct", "A"),
        ("B. Vitamin C", "B"),
        ("(E) Dancing", "E"),
        ("I think D", "D"),
        ("Option A is wrong. Answer: **C**", "C"),
        ("A dog.", ""),
    ],
)
def test_choice_letters(text, letter):
    assert choice_letter(text) == letter


@pytest.mark.parametrize("metric", METRICS)
@given(answer=st.text(max_size=20), reference=st.text(min_size=1, max_size=20).filter(str.strip))
def test_any_text_scores_in_range_and_a_reference_matches_itself(metric, answer, reference):
    assert 0 <= METRICS[metric](answer, [reference]) <= 1
    assert metric == "choice" or METRICS[metric](reference, [reference]) == 1


def test_the_command_counts_failures_as_wrong_and_shows_them(lown, tmp_path):
    outcomes = [
        ({"answer": "3"}, {"reference": 3.0}),
        ({"answer": "0"}, {"reference": 0}),
        ({"answer": "red"}, {"reference": ["blue", "Red"]}),
        ({"answer": "red"}, {}),
        ({"error": "Line 5: gone."}, {"reference": "red"}),
    ]
    results = [
        {"id": 1, **own, "settings": {"format": 1}, "input": record} for own, record in outcomes
    ]
    path = write_jsonl(tmp_path / "results.jsonl", results)
    outcome = lown("score", path, "--metric", "exact", "--json")
    assert json.loads(outcome.stdout) == {"metric": "exact", "score": 0.75, "items": 4}
    assert "Line 5: gone." in outcome.stderr
    assert "1 answers have no 'reference'" in outcome.stderr
    assert "has a 'label'" in lown("score", path, "--reference-key", "label", status=2).stderr
