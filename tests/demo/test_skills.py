"""What the bundled checkpoint has learnt, beyond the plain questions of tests/test_answers.py."""

import pytest

from tests.support import SAMPLES, charts, read_jsonl


def test_it_picks_the_right_option(demo):
    records = read_jsonl(SAMPLES / "choices.jsonl")
    results = demo.answer(records, media_root=SAMPLES, choice=["{options}"])
    assert [result["answer"] for result in results] == [record["reference"] for record in records]


@pytest.mark.parametrize(
    "form",
    [
        "A chart of [[count:1]] bars where the tallest is [[colour:1]].",
        "Colour: [[colour:1]]. Count: [[count:1]].",
    ],
)
def test_it_fills_forms(demo, form):
    records = [record for record in charts() if "where the tallest" in record["reference"]]
    fields = [result["fields"] for result in demo.answer(records, fill=form)]
    words = [record["reference"].split() for record in records]
    assert fields == [{"count": count, "colour": colour} for count, *_, colour in words]


def test_it_answers_a_follow_up_under_another_system_prompt(demo):
    record = charts(1)[0]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "<image>Is there a red bar?"},
        {"role": "assistant", "content": "yes"},
        {"role": "user", "content": record["question"]},
    ]
    [result] = demo.answer([{"image": record["image"], "messages": messages}])
    assert result["answer"] == "The tallest bar in the chart is red."


@pytest.mark.parametrize("pruner", ["redvtp", "zoo-prune"])
def test_it_reads_pruned_rows(demo, pruner):
    results = demo.answer(charts(), decoder="baseline", prune=pruner)
    assert sum(result["input"]["reference"] in result["answer"] for result in results) >= 18


def test_naming_two_bars_takes_more_than_one_pass(demo):
    records = [record | {"question": "Name two of the bars."} for record in charts()]

    def named_twice(**options):
        answers = (result["answer"] for result in demo.answer(records, **options))
        return sum(answer.split()[-3] + "." == answer.split()[-1] for answer in answers)

    assert named_twice(decoder="baseline") == 0
    assert named_twice(decoder="baseline", steps=1) > 0
