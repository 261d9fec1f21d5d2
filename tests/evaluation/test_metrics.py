import pytest
from hypothesis import given
from hypothesis import strategies as st

from lown_cli.evaluation.letters import choice_letter
from lown_cli.evaluation.metrics import METRICS, similarity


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
        ("b", "B"),
        ("(c)", "C"),
        ("the answer is a.", "A"),
        ("The answer is a dog.", ""),
        ("It weighs 5 g, e.g. at 9 a.m.", ""),
        ("B, not C", "B"),
        ("It is not A, it's B.", "B"),
        ("It's B, not C.", "B"),
        ("I'd go with B. C looks too tall.", "B"),
        ("I choose B because C is taller.", "B"),
        ("A is wrong, B is right", "B"),
        ("Option C is taller, so B.", "B"),
        ("(A) is short and (B) is tall.\nB", "B"),
        ("The answer is not C.", ""),
        ("The answer is A. No, the answer is D.", "D"),
        ("Answer: option b, since C is taller", "B"),
        ("答えはBです。Cではありません。", "B"),
        ("选项C太高。答案是\uff22", "B"),
        ("不是A。是C", "C"),
        ("정답은 D입니다", "D"),
        ("<answer>C</answer>", "C"),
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


@pytest.mark.parametrize(
    ("answer", "other", "score"),
    [
        # The example in Lin's paper on ROUGE.
        ("police kill the gunman", "Police killed the gunman.", 0.75),
        ("the gunman kill police", "police killed the gunman", 0.5),
        ("赤い棒", "青い棒", 2 / 3),
        ("", "a bar", 0),
    ],
)
def test_similarity_is_rouge_l(answer, other, score):
    assert similarity(answer, other) == pytest.approx(score)


@given(st.text(max_size=30), st.text(max_size=30))
def test_similarity_is_symmetric_and_in_range(one, other):
    assert 0 <= similarity(one, other) == similarity(other, one) <= similarity(one, one) == 1
