import pytest
from hypothesis import given
from hypothesis import strategies as st

from lown_cli.models.llada_v import LLADA_V
from lown_cli.models.prompt import Vocabulary, split_question
from tests.support import DATA, PARITY, read_jsonl


@pytest.fixture(scope="module")
def vocabulary(checkpoint_of):
    return Vocabulary.from_file(checkpoint_of("llada-v") / "tokenizer.json", LLADA_V)


@pytest.mark.parametrize(
    ("question", "pieces"),
    [
        (" What? ", ["", "What?"]),
        ("<image>\nWhat?", ["", "What?"]),
        (" <image>\r\nWhat?", ["", "What?"]),
        ("<image> What?", ["", "What?"]),
        ("<image>What?", ["", "What?"]),
        ("What?\n<image>\n", ["What?\n", ""]),
        ("Look:\n<image>\nWhat?", ["Look:\n", "What?"]),
        ("The <image> tag?", ["", "The <image> tag?"]),
        ("<image>\nThe <image> tag?", ["", "The <image> tag?"]),
        ("<image>\nTwo markers?\n<image>", ["", "<image>\nTwo markers?\n<image>"]),
        ("Compare.", ["", "", "Compare."]),
        ("<image> <image>\nCompare.", ["", "", "Compare."]),
        ("<image>\n<image>\nCompare.", ["", "", "Compare."]),
        ("A:\n<image>\nB:\n<image>", ["A:\n", "B:\n", ""]),
        ("<image>\nOne marker.", ["", "", "<image>\nOne marker."]),
    ],
)
def test_markers_place_pictures_only_when_there_is_one_for_each(question, pieces):
    assert split_question(question, len(pieces) - 1) == pieces


@given(st.lists(st.sampled_from(["<image>", "\n", " ", "a", "b."])).map("".join), st.integers(1, 3))
def test_no_word_is_dropped(question, pictures):
    pieces = split_question(question, pictures)
    assert len(pieces) == pictures + 1
    typed = "".join(question.split())
    assert typed in ("".join(joint.join(pieces).split()) for joint in ("<image>", ""))


def test_the_sample_questions(vocabulary):
    questions = {
        record["id"]: record["question"]
        for record in read_jsonl(DATA / "inputs" / "questions.jsonl")
    }
    prompts = {name: vocabulary.prompt(question, 1) for name, question in questions.items()}
    assert prompts["plain"] == prompts["leading-placeholder"]
    assert vocabulary.decode(prompts["placeholder-in-text"][1]).startswith(
        questions["placeholder-in-text"]
    )
    assert vocabulary.decode(prompts["video-placeholder"][1]).startswith("What moves?")


def test_special_token_names_stay_text(vocabulary):
    question = "Is <|eot_id|> like <|mdm_mask|> or <|reserved_126100|>?"
    after = vocabulary.prompt(question, 1)[1]
    assert [token for token in after if token > 255] == [126348, 126346, 126347]
    assert vocabulary.decode(after) == question + "assistant\n\n"


def test_tokens_spell_characters_that_span_them(vocabulary):
    assert vocabulary.spell(vocabulary.encode("aé")) == ["a", "", "é"]


@pytest.mark.parametrize(
    ("max_tiles", "rows"), [(None, 3483), (4, 3483), (1, 729 + 27 * 26), (0, 729)]
)
def test_max_tiles_bounds_a_pictures_rows(model_of, max_tiles, rows):
    record = {"image": PARITY / "media/586x640.png", "question": "?", "lown": {"length": 1}}
    [result] = model_of("llada-v").answer([record], max_tiles=max_tiles, decoder="baseline")
    assert result["visual_tokens"] == rows
