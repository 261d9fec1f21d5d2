import pytest
from hypothesis import given
from hypothesis import strategies as st

from lown_cli import LownError
from lown_cli.errors import RecordError
from lown_cli.inputs.record import Record
from lown_cli.inputs.templates import render
from lown_cli.runtime.media_process import MediaProcess
from lown_cli.settings.fields import literal
from tests.support import DATA, SAMPLES, charts, parse_jsonl, write_jsonl

FIELDS = {
    "n": 12,
    "cell": "12",
    "float": 12.0,
    "a": {"b": ["x", "y"]},
    "0.jpg": b"\xff",
    "option 0": None,
    "t": "{n}",
}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{n}", 12),
        ("{0.jpg}", b"\xff"),
        ("{a.b}", ["x", "y"]),
        ("{a.b.1}!", "y!"),
        ("{a.b}.", "x, y."),
        ("{n:04}/{cell:04}/{float:04d}", "0012/0012/0012"),
        ("{{n}} {t}", "{n} {n}"),
        ("[{option 0}]", "[]"),
    ],
)
def test_rendering(template, value):
    assert render(template, Record(1, FIELDS, "")) == value


@pytest.mark.parametrize("template", ["{gone}", "{n.real}", "{n.__class__}", "{a[b]}", "x{0.jpg}"])
def test_only_the_records_own_text_can_be_reached(template):
    with pytest.raises(RecordError):
        render(template, Record(1, FIELDS, ""))


@pytest.mark.parametrize("template", ["{", "}", "{}", "{n!r}", "{n:999999999}", '{"a": 1}'])
def test_a_bad_template_is_refused_before_any_record(demo, template):
    with pytest.raises(LownError, match="Cannot read the template"):
        demo.answer([], prompt=template)


@given(st.text())
def test_any_text_can_be_written_literally(text):
    assert render(literal(text), Record(1, {}, "")) == text


def test_a_marker_inside_a_field_is_text(demo):
    [result] = demo.answer([charts(1)[0] | {"alt": "a\n<image>\nb"}], prompt="Alt: {alt}")
    assert result["turns"] == [{"role": "user", "text": ["", "Alt: a\n<image>\nb"]}]


def test_a_files_own_fields_and_the_files_beside_it(lown):
    prompt = "{folder}/{name}: {txt}, {json.width}"
    outcome = lown(
        "caption", DATA / "formats/img2dataset-files", "--model", "demo", "--prompt", prompt
    )
    assert parse_jsonl(outcome.stdout)[1]["question"] == "00000/000000001.jpg: stock chart 1, 256"


@pytest.mark.parametrize("path", ["charts/chart-01.png", "clips/clip-01.mp4"])
def test_several_questions_come_in_order_and_share_one_decoding(lown, tmp_path, monkeypatch, path):
    orders, decode = [], MediaProcess.decode
    monkeypatch.setattr(
        MediaProcess, "decode", lambda self, order: orders.append(order) or decode(self, order)
    )
    asked = (
        "--question",
        "What {is} it?",
        "--prompt",
        "Is it {name}?",
        "--question",
        "List the bars.",
    )
    results = parse_jsonl(lown("answer", SAMPLES / path, "--model", "demo", *asked).stdout)
    assert [result["question"] for result in results] == [
        "What {is} it?",
        f"Is it {path.split('/')[1]}?",
        "List the bars.",
    ]
    assert len(orders) == 1


def test_a_record_that_fails_fails_each_of_its_questions(lown, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"image": "gone.png"}])
    outcome = lown(
        "answer", source, "--model", "demo", "--question", "A?", "--question", "B?", status=1
    )
    assert [result["question"] for result in parse_jsonl(outcome.stdout)] == ["A?", "B?"]
