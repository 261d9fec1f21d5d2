"""Choices, forms, confidence and conversations, tied to the authors' recorded cases."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lown_cli import LownError, Model
from lown_cli.decoding.rules import RULES
from lown_cli.inputs.record import Record
from lown_cli.models.prompt import SYSTEM_PROMPT, Vocabulary
from lown_cli.runtime.dry_run import DryRun
from lown_cli.runtime.work import work_for
from tests.engine.test_identities import SMALL_CASES
from tests.support import FAMILIES, PARITY, cases, charts, essence


def small_cases(family):
    return [case for case in cases(family) if case["id"] in SMALL_CASES[family]]


def with_options(case, **options):
    return case | {"lown": case["lown"] | options}


@pytest.mark.parametrize("family", FAMILIES)
def test_one_gap_one_turn_and_the_usual_system_text_give_the_authors_tokens(model_of, family):
    records, expected = [], []
    for case in small_cases(family):
        messages = [
            {"role": "user", "content": case["question"]},
            {"role": "assistant", "content": "no"},
        ]
        steered = with_options(case, fill=f"[[all:{case['lown']['length']}]]", system=SYSTEM_PROMPT)
        records.append(steered | {"question": None, "messages": messages})
        expected.append(case["expect"].get("lown"))
    results = model_of(family).answer(records, media_root=PARITY / family, trace=True)
    for result, recorded in zip(results, expected, strict=True):
        assert result["fields"] == {"all": result["answer"]}
        if recorded:
            assert (result["token_ids"], result["trace"]) == (recorded["tokens"], recorded["trace"])


@pytest.mark.parametrize(
    ("family", "name"), [("llada-v", "tall-333x1100"), ("lavida", "384x384-L8-S8")]
)
def test_a_form_of_the_baselines_first_tokens_gives_the_rest_of_its_answer(
    model_of, family, name, monkeypatch
):
    # This tokenizer reads " w1019" but cannot write it, so the form's words are looked up.
    def encode(self, text, usual=Vocabulary.encode):
        return list(map(int, text.split(" w")[1:])) if text.startswith(" w") else usual(self, text)

    monkeypatch.setattr(Vocabulary, "encode", encode)
    [case] = [case for case in cases(family) if case["id"] == name]
    tokens = case["expect"]["baseline"]["tokens"]
    options = {"media_root": PARITY / family, "trace": True, "decoder": "baseline"}
    [plain] = model_of(family).answer([case], **options)
    given = [step["positions"][0] for step in plain["trace"][:3]]
    # A form that ends in given text would be closed, and so be one slot longer.
    given = given[: [*given, len(tokens) - 1].index(len(tokens) - 1)]
    assert given
    form = "".join(
        f" w{token}" if slot in given else f"[[g{slot}:1]]" for slot, token in enumerate(tokens)
    )
    [filled] = model_of(family).answer([with_options(case, fill=form)], **options)
    assert (filled["token_ids"], filled["trace"]) == (tokens, plain["trace"][len(given) :])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_choice_is_the_first_slots_odds_among_the_letters(model_of, family):
    case, options = small_cases(family)[0], {"media_root": PARITY / family}
    lists = (["yes", "no"], ["yes", " ", "no", None], list("abcdefghijklmnopqrstuvwxyz"))
    records = [*(with_options(case, choices=each) for each in lists), case]
    two, blanks, many, plain = model_of(family).answer(records, **options)
    assert two["choice"]["probabilities"] == pytest.approx(
        blanks["choice"]["probabilities"], abs=1e-4
    )
    for result in (two, many):
        odds, choices = result["choice"]["probabilities"], result["settings"]["choices"]
        best = odds.index(max(odds))
        assert (len(odds), sum(odds)) == (len(choices), pytest.approx(1))
        assert (result["answer"], result["choice"]["letter"]) == (choices[best], chr(65 + best))
        assert (result["full_passes"], result["text_only_passes"], result["finish"]) == (
            1,
            0,
            "stop",
        )
        assert result["confidence"]["min"] == pytest.approx(max(odds), abs=1e-6)
    assert plain["answer"] == case["expect"]["lown"]["answer"]


@settings(max_examples=25)
@given(
    rule=st.sampled_from(list(RULES)),
    options=st.fixed_dictionaries(
        {},
        optional={
            "cache": st.sampled_from(["fast-dllm", "prefix"]),
            "prune": st.just("redvtp"),
            "block_length": st.integers(1, 5),
            "max_looks": st.just(1),
        },
    ),
    texts=st.lists(
        st.sampled_from(["The bars are", " <|eot_id|>", ". There", " ☃"]), min_size=1, max_size=3
    ),
    is_closed=st.booleans(),
)
def test_given_text_stays_and_inner_gaps_are_filled_whole(
    model_of, rule, options, texts, is_closed
):
    demo = model_of("demo")
    form = "".join(f"{text} [[g{n}:{n + 2}]]" for n, text in enumerate(texts)) + "." * is_closed
    [result] = demo.answer(charts(1), fill=form, decoder=rule, stop=".", trace=True, **options)
    expected = "".join(
        f"{text} {field}" for text, field in zip(texts, result["fields"].values(), strict=True)
    )
    assert result["answer"] == expected + "." * is_closed
    filled = [slot for step in result["trace"] for slot in step["positions"]]
    assert len(filled) == len(set(filled)) <= sum(range(2, 2 + len(texts)))
    assert Vocabulary.of(demo.checkpoint).end_of_turn not in result["token_ids"]
    if is_closed:
        assert (len(filled), result["finish"]) == (sum(range(2, 2 + len(texts))), "stop")
        assert [
            slot for slot, each in enumerate(result["token_confidence"]) if each is not None
        ] == sorted(filled)


def test_only_the_fim_sibling_marks_its_inner_gaps(model_of):
    options = {"media_root": PARITY / "lavida", "fill": "a[[b:2]]c[[d:2]]", "trace": True}
    models = model_of("lavida"), model_of("lavida", family="lavida-fim")
    plain, fim = (next(model.answer(small_cases("lavida")[:1], **options)) for model in models)
    assert (len(plain["token_ids"]), len(fim["token_ids"]), fim["token_ids"][3]) == (6, 7, 126085)


def test_confidence_is_each_tokens_probability_when_it_was_committed(model_of):
    case = small_cases("llada-v")[0]
    [result] = model_of("llada-v").answer([case], media_root=PARITY / "llada-v", trace=True)
    each, slot = result["token_confidence"], result["trace"][0]["positions"][0]
    assert each[slot] == pytest.approx(case["expect"]["first_full"]["confidence"][slot], abs=2e-4)
    assert result["confidence"] == pytest.approx(
        {"mean": sum(each) / len(each), "min": min(each)}, abs=2e-6
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill": "no gaps"}, "needs gaps"),
        ({"fill": "[[colour]]"}, "not a gap"),
        ({"fill": "[[a:0]]"}, "one slot or more"),
        ({"fill": "[[a:1]] [[a:1]]"}, "name of its own"),
        ({"fill": "[[a:9999]]"}, "4,096"),
        ({"fill": "x [[a:2]]", "length": 9}, "drop --length"),
        ({"fill": "[[a:2]]", "choice": ["a", "b"]}, "not both"),
        ({"choice": "yes"}, "once for each option"),
    ],
)
def test_steering_that_cannot_work_is_refused(demo, options, message):
    with pytest.raises(LownError, match=message):
        demo.answer([], **options)


@pytest.fixture
def prompt_of(model_of):
    model, picture = model_of("llada-v"), str(PARITY / "media/384x384.png")
    dry = DryRun(model.checkpoint)

    def prompt_of(record, **options):
        record = json.loads(json.dumps(record).replace("PICTURE", picture))
        [each] = dry.run(
            work_for([Record(1, record, "")], model.settings(options), model.checkpoint.config)
        )
        if hasattr(each, "result"):
            return each.result["error"]
        text = dry.show(each).replace(SYSTEM_PROMPT, "USUAL").replace("<|end_header_id|>\n\n", ":")
        text = text.replace("<|eot_id|><|start_header_id|>", "|").replace(
            "<|startoftext|><|start_header_id|>", ""
        )
        return text.replace("[1,485 visual rows]", "@").replace("[729 visual rows]", "@")

    return prompt_of


def test_each_form_of_conversation_gives_the_same_prompt(prompt_of):
    def turns(role, text, user, assistant, first, last):
        said = [
            ("system", "Be brief."),
            (user, first),
            (assistant, " Red. "),
            (user, last),
            (assistant, "Secret"),
        ]
        return [{role: who, text: what} for who, what in said]

    part, pictures = {"type": "image_url", "image_url": {"url": "PICTURE"}}, ["PICTURE"] * 2
    parts = [part, {"type": "text", "text": "A?"}], [{"type": "text", "text": "B?"}, part]
    for record in (
        {"messages": turns("role", "content", "user", "assistant", *parts)},
        {
            "messages": turns("role", "content", "user", "assistant", "<image>A?", "B?\n<image>"),
            "images": pictures,
        },
        {
            "conversations": turns("from", "value", "human", "gpt", "<image>\nA?", "B?\n<image>"),
            "image": pictures,
        },
    ):
        assert prompt_of(record) == "system:Be brief.|user:@A?|assistant:Red.|user:B?\n@|assistant:"


def test_options_are_shown_as_the_benchmarks_show_them(prompt_of):
    prompt = prompt_of(
        {"image": "PICTURE", "question": "Which?", "o": [1.5, "a\nb"]},
        choice=["{o}", "none"],
        system="Hi",
    )
    assert prompt == (
        "system:Hi|user:@Which?\nA. 1.5\nB. a b\nC. none\n"
        "Answer with the option's letter from the given choices directly. /no_think|assistant:"
    )


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([{"role": "assistant", "content": "Hi"}], "no user turn"),
        ([{"role": "tool", "content": "Hi"}], "role must be"),
        ([{"role": "user", "content": [{"type": "input_audio"}]}], "not 'input_audio'"),
        ([{"role": "user", "content": "<image>"}] * 2, "2 <image> markers for 1"),
        (
            [{"role": "user", "content": "A?"}, {"role": "user", "content": " "}],
            "last user turn is empty",
        ),
        ("Hello", "list of messages"),
    ],
)
def test_a_conversation_that_cannot_be_used(prompt_of, messages, problem):
    assert problem in prompt_of({"image": "PICTURE", "messages": messages})


def test_think_tags_survive_a_tokenizer_that_marks_them_special(checkpoint_of, tmp_path):
    folder = shutil.copytree(checkpoint_of("vidlada"), tmp_path / "model")
    path = folder / "tokenizer.json"
    path.write_text(
        path.read_text()
        .replace("<|reserved_126100|>", "<think>")
        .replace("<|reserved_126101|>", "</think>")
    )
    vocabulary = Vocabulary.of(Model(folder).checkpoint)
    tokens = vocabulary.encode("<think>a</think>")
    assert (tokens[::2], vocabulary.decode(tokens)) == ([126100, 126101], "<think>a</think>")
    assert "".join(vocabulary.spell(tokens)) == "<think>a</think>"


def test_a_records_own_preset_and_stop_are_as_the_options(demo):
    options, [record] = {"preset": "sentence", "stop": " in"}, charts(1)
    [own], [whole] = (
        demo.answer([record | {"lown": options}], length=4),
        demo.answer([record], **options),
    )
    assert (essence(own), own["settings"]) == (essence(whole), whole["settings"])
