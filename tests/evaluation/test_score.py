import json

import pytest

from tests.support import DATA, read_jsonl, write_jsonl

COLOURS = ["red", "dark red", "blue"]


@pytest.fixture
def score(lown, tmp_path):
    def score(outcomes, *options, status=0):
        usual = {"id": 1, "settings": {"format": 1}}
        results = [usual | own | {"input": record} for own, record in outcomes]
        path = write_jsonl(tmp_path / "results.jsonl", results)
        outcome = lown("score", path, "--json", *options, status=status)
        return (json.loads(outcome.stdout) if status == 0 else {}) | {"notes": outcome.stderr}

    return score


def chose(letter, options=COLOURS):
    return {
        "answer": options["ABC".index(letter)],
        "choice": {"letter": letter},
        "settings": {"format": 1, "choices": options},
    }


def test_failures_count_as_wrong_and_are_shown(score):
    outcomes = [
        ({"answer": "3"}, {"reference": 3.0}),
        ({"answer": "0"}, {"reference": 0}),
        ({"answer": "red"}, {"reference": ["blue", "Red"]}),
        ({"answer": "red"}, {}),
        ({"error": "Line 5: gone."}, {"reference": "red"}),
    ]
    found = score(outcomes, "--metric", "exact")
    notes = found.pop("notes")
    assert found == {"metric": "exact", "score": 0.75, "items": 4}
    assert "Line 5: gone." in notes
    assert "1 answers have no 'reference'" in notes
    assert "has a 'label'" in score(outcomes, "--reference-key", "label", status=2)["notes"]


@pytest.mark.parametrize("path", sorted((DATA / "scores").iterdir()), ids=lambda path: path.stem)
def test_reported_replies_are_scored_as_expected(lown, path):
    expected = [result["input"]["expect"] for result in read_jsonl(path)]
    found = json.loads(lown("score", path, "--metric", "choice", "--json").stdout)
    assert found["score"] == sum(expected) / len(expected)


def test_the_first_releases_results_are_scored(lown):
    assert "on 3 items" in lown("score", DATA / "results-format-1.jsonl").stdout


@pytest.mark.parametrize("options", [(), ("--metric", "exact")])
@pytest.mark.parametrize("reference", ["A", "(a)", "A. red", "Red.", 0, "0", 0.0])
def test_a_choice_is_scored_by_letter_text_or_index(score, reference, options):
    outcomes = [(chose(letter), {"reference": reference}) for letter in "AAAB"]
    assert score(outcomes, *options)["score"] == 0.75


@pytest.mark.parametrize(
    "record",
    [
        {"candidates": COLOURS},
        {"option 0": "red", "option 1": "dark red", "option 2": "blue"},
        {"A": "red", "B": "dark red", "C": "blue", "D": ""},
        {"question": "Which?\nA. red\nB. dark red\nC. blue\nGive the letter."},
        {"question": "Which? (A) red, (B) dark red (C) blue"},
    ],
)
@pytest.mark.parametrize("reference", ["blue", 2])
def test_options_are_found_in_the_record_or_the_question(score, record, reference):
    settings = {"format": 1, "question_key": "question"}
    outcomes = [
        ({"answer": answer, "settings": settings}, record | {"reference": reference})
        for answer in ("C", "Blue.", "It is blue", "B")
    ]
    assert score(outcomes, "--metric", "choice")["score"] == 0.75


def test_an_ambiguous_reference_is_read_as_the_rest_of_the_file_is(score):
    ambiguous = chose("B", ["1", "5", "2"]), {"reference": 1}
    assert score([ambiguous, (chose("C"), {"reference": 2})])["score"] == 1
    assert score([ambiguous, (chose("C"), {"reference": "blue"})])["score"] == 0.5


@pytest.mark.parametrize(
    ("answer", "reference", "message"),
    [
        ({"answer": "C"}, "Vitamin C", "its options are not known"),
        ({"answer": "B"}, 1, "its options are not known"),
        (chose("C"), 3, "counts from 0"),
        (chose("C"), "green", "No reference names one of its options"),
    ],
)
def test_a_reference_that_names_no_option_is_refused(score, answer, reference, message):
    outcomes = [(answer, {"reference": reference})]
    assert message in score(outcomes, "--metric", "choice", status=2)["notes"]


def test_a_few_stray_references_are_wrong_and_shown(score):
    found = score([(chose("A"), {"reference": each}) for each in ("red", "green")])
    assert found["score"] == 0.5
    assert "'green'" in found["notes"]


@pytest.mark.parametrize(
    ("reference", "metric", "wanted"),
    [("red", "contains", 0), ("blue", "exact", 1), ("Red or blue? blue", "exact", 1)],
)
def test_a_forms_given_text_earns_nothing(score, reference, metric, wanted):
    settings = {"format": 1, "fill": "Red or blue? [[colour:2]]"}
    filled = {"answer": "Red or blue? blue", "fields": {"colour": "blue"}, "settings": settings}
    assert score([(filled, {"reference": reference})], "--metric", metric)["score"] == wanted


@pytest.mark.parametrize(
    "messages",
    [
        [{"from": "human", "value": "Which?"}, {"from": "gpt", "value": "red"}],
        [{"role": "assistant", "content": [{"type": "text", "text": "red"}]}],
    ],
)
def test_a_closing_reply_is_a_reference_only_if_asked(score, messages):
    outcomes = [({"answer": "red"}, {"messages": messages})]
    assert "has a 'reference'" in score(outcomes, status=2)["notes"]
    assert score(outcomes, "--reference-key", "messages")["score"] == 1


def test_a_score_is_broken_down_by_a_nested_key(score):
    kinds = [("red", "count"), ("red", ["count", "order"]), ("no", "order"), ("no", None)]
    outcomes = [({"answer": a}, {"reference": "red", "meta": {"kind": kind}}) for a, kind in kinds]
    found = score(outcomes, "--by", "meta.kind")
    assert [[*group.values()] for group in found["groups"]] == [
        ["(none)", 0, 1],
        ["count", 1, 2],
        ["order", 0.5, 2],
    ]
    assert (found["score"], found["mean_of_groups"]) == (0.5, 0.5)
    assert "has a 'kind'" in score(outcomes, "--by", "kind", status=2)["notes"]
