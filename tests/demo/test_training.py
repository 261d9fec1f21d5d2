from random import Random
from string import ascii_uppercase

import pytest
import torch
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from lown_cli import Model
from lown_cli.demo import batches
from lown_cli.demo.choices import OPTION_WORDS, mixed_options
from lown_cli.demo.pictures import Chart
from lown_cli.demo.texts import Texts
from lown_cli.demo.tokenizer import build_tokenizer
from lown_cli.demo.train import CONFIG, train
from lown_cli.models.catalog import DEMO_FOLDER
from lown_cli.models.config import read_config
from lown_cli.models.prompt import Vocabulary
from tests.support import charts


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary(build_tokenizer(), read_config(CONFIG, "demo").family)


def test_the_bundled_tokenizer_is_the_one_that_training_builds():
    bundled = Tokenizer.from_file(str(DEMO_FOLDER / "tokenizer.json"))
    assert bundled.get_vocab() == build_tokenizer().get_vocab()


def test_letters_and_forms_have_no_unknown_word(vocabulary):
    assert [vocabulary.spell(vocabulary.encode(letter)) for letter in ascii_uppercase] == [
        [letter] for letter in ascii_uppercase
    ]
    form = "Colour: red. Count: two."
    assert vocabulary.decode(vocabulary.encode(form)) == form


@given(st.sampled_from(OPTION_WORDS), st.integers())
def test_options_hold_the_right_word_once(right, seed):
    options = mixed_options(right, Random(seed))
    assert 2 <= len(options) <= 8
    assert options.count(right) == 1


def test_a_choice_is_taught_the_letter_that_stands_before_its_answer(vocabulary):
    rng = Random(0)
    scenes = [Chart(["red", "blue"], [3, 7], 0.7, 255)] * 50
    for text in Texts(vocabulary, rng).draw(scenes, "choice"):
        letter = vocabulary.decode(text.target)
        assert vocabulary.decode([text.tokens[text.right_row - 1]]) == f"\n{letter}."
        option = vocabulary.decode([text.tokens[text.right_row]]).strip().lower()
        assert option in {"blue", "red", "two", "2", "seven", "7", "yes", "no"}
        assert text.clues[text.right_row] == text.target[0]


def test_training_is_seeded_and_writes_a_checkpoint_that_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SIZE", 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    for name in "ab":
        outcome = CliRunner().invoke(train, [str(tmp_path / name), "--steps", "6"])
        assert outcome.exit_code == 0, outcome.exception
    first, second = (next((tmp_path / name).glob("*.safetensors")).read_bytes() for name in "ab")
    assert first == second
    with Model(tmp_path / "a", device="cpu", dtype="float32") as model:
        [result] = model.answer(charts(1), length=2)
    assert result["visual_tokens"] == 171
