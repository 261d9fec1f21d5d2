"""JSONL as people save it, and the message for each way that a line can be wrong."""

import hashlib
import json
import shutil

import pytest

from lown_cli import limits
from tests.support import DATA, SAMPLES, charts, essence, parse_jsonl, write_jsonl

IMAGE, CLIP = str(SAMPLES / "charts/chart-01.png"), str(SAMPLES / "clips/clip-01.mp4")
GOOD = {"image": IMAGE, "question": "Which bar is tallest?"}


@pytest.fixture
def answer(lown, tmp_path):
    def answer(content, *options, status=0):
        (tmp_path / "in.jsonl").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        outcome = lown("answer", tmp_path / "in.jsonl", "--model", "demo", *options, status=status)
        return outcome.stderr if status == 2 else parse_jsonl(outcome.stdout)

    return answer


def test_the_way_a_file_is_saved_does_not_matter(answer):
    lines = [json.dumps(record) for record in charts(3)]
    clean = list(map(essence, answer("\n".join(lines) + "\n")))
    for content in (
        "\ufeff" + "\r\n".join(lines),
        "\ufeff\n \n" + "\n\t\n".join(f"  {line} " for line in lines) + "\n\n",
        "".join(f"\ufeff{line}\n" for line in lines),  # Files with a mark each, joined.
    ):
        assert list(map(essence, answer(content))) == clean


def test_the_users_own_keys_and_ids_are_carried_untouched(answer, tmp_path):
    shutil.copy(IMAGE, tmp_path / "图 график.png")
    own = {"answer": "mine", "length": 1, "big": 2**70, "text": "a\u2028b\x9b\ud83d", "video": None}
    records = [GOOD | own, GOOD | {"id": 0}, GOOD | {"id": "ид", "image": "图 график.png"}]
    results = answer("\n" + "\n".join(map(json.dumps, records)))
    assert [result["input"] for result in results] == records
    assert [result["id"] for result in results] == [2, 0, "ид"]
    assert len({result["answer"] for result in results}) == 1
    [media], content = results[2]["media"], (tmp_path / "图 график.png").read_bytes()
    assert (media["path"], media["bytes"]) == (str(tmp_path / "图 график.png"), len(content))
    assert media["sha256"] == hashlib.sha256(content).hexdigest()


def test_numbers_come_back_as_they_were_written(lown, tmp_path):
    numbers = f'"id": 1.50, "n": [1e400, -0, 1E5, 0.10000000000000000001, 1.0, {"9" * 5000}]'
    source = tmp_path / "in.jsonl"
    for reference in ("", ', "reference": 1', ', "reference": 1.0'):
        source.write_text(f"{json.dumps(GOOD)[:-1]}, {numbers}{reference}}}")
        lown("answer", source, "--model", "demo", "--out", tmp_path / "out.jsonl")
        line = (tmp_path / "out.jsonl").read_text()
        assert line.startswith('{"id": 1.50, ')
        assert line.endswith(f"{numbers}{reference}}}}}\n")


@pytest.mark.parametrize("depth", [99, 100, 980, 5000])
def test_nesting_has_a_limit_and_never_spoils_the_results_file(lown, tmp_path, depth):
    line = f'{json.dumps(GOOD)[:-1]}, "deep": {"[" * depth}{"]" * depth}}}'
    (tmp_path / "in.jsonl").write_text(f"{line}\n{json.dumps(GOOD)}\n")
    for _ in range(2):
        arguments = ("--model", "demo", "--out", tmp_path / "out.jsonl")
        lown("answer", tmp_path / "in.jsonl", *arguments, status=int(depth >= 100))
    deep, plain = parse_jsonl((tmp_path / "out.jsonl").read_text())
    assert ("the limit is 100 levels" in deep.get("error", "")) == (depth >= 100)
    assert "answer" in plain


def test_a_data_frames_missing_values_and_floats(answer):
    record = GOOD | {
        "id": float("nan"),
        "video": float("nan"),
        "lown": {"length": 14.0, "steps": None},
    }
    [result] = answer(json.dumps(record))
    assert (result["id"], result["input"]["video"], result["settings"]["length"]) == (1, None, 14)


BAD_LINES = [
    ('{"image": "a.png", ', "not valid JSON"),
    ("[1, 2]", "JSON array"),
    ("a.png,What is it?", "CSV"),
    ("null", "not a JSON object"),
    ("{", "spans lines"),
    ("{}\r{}", "CR alone"),
    ('{"a":' * 100_000, "nested too deeply"),
    ('{"image": "a.png", "image": "b.png"}', "'image' appears twice"),
    ({"imgae": IMAGE, "question": "?"}, "Is 'imgae' meant to be 'image'?"),
    ({"image": IMAGE, "Question": "?"}, "Its keys are: 'image', 'Question'"),
    (GOOD | {"question": 7}, "must be text"),
    (GOOD | {"question": "\ud83d"}, "surrogate"),
    (GOOD | {"question": "bar " * 20_000}, "past this model's limit of 16,384"),
    (GOOD | {"question": "x" * 600_000}, "past this model's limit of 16,384"),
    (GOOD | {"image": "https://example.com/a.png"}, "is a URL"),
    (GOOD | {"image": "charts\\a.png"}, "not a backslash"),
    (GOOD | {"image": "gone.png"}, "see --media-root"),
    (GOOD | {"image": "a\0.png"}, "Cannot read"),
    (GOOD | {"image": 3}, "must be a path"),
    (GOOD | {"image": [IMAGE] * 65}, "past the limit of 64"),
    (GOOD | {"image": str(DATA / "inputs/truncated.jpg")}, "truncated image"),
    (GOOD | {"video": CLIP}, "either images or one video"),
    (GOOD | {"lown": 16}, "must be an object"),
    (GOOD | {"lown": {"lenght": 8}}, "Did you mean 'length'?"),
    (GOOD | {"lown": {"length": 10**9}}, "from 1 to 4,096"),
    (GOOD | {"lown": {"frames": 513}}, "from 1 to 512"),
    (GOOD | {"lown": {"length": 8, "steps": 9}}, "cannot exceed"),
    (GOOD | {"lown": {"length": 8, "block_length": 3}}, "must divide"),
    (" " * limits.LINE_BYTES + "{}", "longer than the limit of 16 MiB"),
]


def test_a_bad_line_fails_alone_with_its_number_and_cause(answer):
    lines = [line for bad, _ in BAD_LINES for line in (GOOD, bad)] + [GOOD]
    results = answer(
        "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines), status=1
    )
    assert len({result["answer"] for result in results[::2]}) == 1
    for index, (result, (_, cause)) in enumerate(zip(results[1::2], BAD_LINES, strict=True)):
        assert list(result) == ["id", "error", "settings", "input"]
        assert result["error"].startswith(f"Line {2 * index + 2} of ")
        assert cause in result["error"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps([GOOD] * 2, indent=2)[:-9], "not valid JSON"),
        ("image,question\na.png,What?\n", "CSV"),
        (json.dumps(GOOD).encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_in_another_format_is_refused_whole(answer, content, cause):
    assert cause in answer(content, status=2)


def test_questions_may_come_from_another_key_or_the_command_line(answer):
    records = [{"image": IMAGE, "prompt": "How many bars are there?"}, {"image": IMAGE}]
    results = answer(
        "\n".join(map(json.dumps, records)),
        "--question-key",
        "prompt",
        "--question",
        "List the bars.",
    )
    assert [result["answer"].split()[:2] for result in results] == [
        ["There", "are"],
        ["The", "bars"],
    ]


def test_a_wrong_media_root_is_said_at_once_and_loads_no_model(lown, tmp_path, forbid_loading):
    forbid_loading()
    outcome = lown(
        "answer", SAMPLES / "charts.jsonl", "--model", "demo", "--media-root", tmp_path, status=1
    )
    assert outcome.stderr.count("see --media-root") == 1
    assert "The first 10 records all failed (missing file)" in outcome.stderr


def test_markup_and_escape_codes_stay_text(lown, tmp_path):
    nasty = "[/bold] [red]x \x1b[2J\x9b"
    source = write_jsonl(tmp_path / "in.jsonl", [GOOD | {"id": nasty}, GOOD | {"image": nasty}])
    for options in ([], ["--brief"]):
        outcome = lown("answer", source, "--model", "demo", *options, status=1)
        assert "[/bold] [red]x" in outcome.stdout
        assert "[/bold] [red]x" in outcome.stderr
        assert not {"\x1b", "\x9b"} & set(outcome.stdout + outcome.stderr)
