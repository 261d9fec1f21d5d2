"""Each format, from one command with no glue. docs/collections.md gives the same commands."""

import base64
import gzip
import io
import json
import re
import shlex
import shutil
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import DATA, ROOT, SAMPLES, charts, essence, parse_jsonl, read_jsonl

FORMATS = DATA / "formats"
PICTURES = [(SAMPLES / f"charts/chart-0{number}.png").read_bytes() for number in (1, 2, 3)]
ASKED = ["red", "purple", "three"]
CAPTIONS = ["A chart of"] * 3
# By the input that a documented command names: what its answers hold, and their ids.
EXPECTED = {
    "llava-questions.jsonl": (ASKED, [100, 101, 102]),
    "chartqa/test_human.json": (ASKED, [1, 2, 3]),
    "docvqa/val_v1.0.json": (ASKED, [0, 1, 2]),
    "vqav2/questions.json": (ASKED, [1000, 2000, 3000]),
    "hf-parquet": (ASKED, [1, 2, 3]),
    "imagefolder-jsonl": (CAPTIONS, [f"imagefolder-jsonl/train/chart-0{n}.png" for n in "123"]),
    "imagefolder-csv/train/metadata.csv": (CAPTIONS, [1, 2, 3]),
    "img2dataset-webdataset": (CAPTIONS, [f"00000000{n}" for n in "012"]),
    "img2dataset-files": (CAPTIONS, [f"img2dataset-files/00000/00000000{n}.jpg" for n in "012"]),
    "img2dataset-parquet": ([*CAPTIONS, "failed download"], [f"00000000{n}" for n in "0123"]),
    "llava-conversations.json": (["are red then", "are purple then", "are black then"], None),
    "sharegpt-messages.json": (ASKED, [1, 2, 3]),
    "openai-batch.jsonl": (ASKED, ["req-0", "req-1", "req-2"]),
    "vlmevalkit.tsv": ([*ASKED, "red"], ["0", "1", "2", "1000000"]),
    "egoschema/questions.json": (["up", "yellow"], ["clip-01", "clip-02"]),
    "mlvu/1_plotQA.json": (["up", "yellow"], [1, 2]),
}


def documented():
    page = (ROOT / "docs/collections.md").read_text().replace("\\\n", "")
    commands = map(shlex.split, re.findall(r"^lown ((?:answer|caption|video) .*)$", page, re.M))
    return {words[1]: words for words in commands}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_example_runs_as_documented_and_resumes(
    lown, name, monkeypatch, tmp_path, forbid_loading
):
    monkeypatch.chdir(FORMATS)
    (words, ids), out = EXPECTED[name], tmp_path / "out.jsonl"
    command, status = (
        (*documented()[name], "--model", "demo", "--out", out),
        int("parquet" in name and "img2" in name),
    )
    lown(*command, status=status)
    results = read_jsonl(out)
    for word, result in zip(words, results, strict=True):
        assert word in result.get("answer", result.get("error"))
        assert len(json.dumps(result["input"])) < 1000, "bytes went back out"
    assert ids in (None, [result["id"] for result in results])
    forbid_loading()
    lown(*command, status=status)
    assert read_jsonl(out) == results


@pytest.fixture
def answer(lown, tmp_path):
    def answer(name, content, *options, status=0):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        outcome = lown("answer", tmp_path / name, "--model", "demo", *options, status=status)
        return outcome.stderr if status == 2 else parse_jsonl(outcome.stdout)

    return answer


@pytest.fixture
def expected(demo):
    return [result["answer"] for result in demo.answer(charts(3))]


@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
def test_json_is_read_however_it_is_laid_out_or_named(answer, expected, name):
    records = charts(3)
    for content in (
        json.dumps(records),
        "\ufeff" + json.dumps(records, indent=2).replace("\n", "\r\n"),
        "[\n" + ",\n".join(map(json.dumps, records)) + "\n]",
        json.dumps({"licenses": [{"id": 1}], "data": records}, indent=1),
        "\n".join(map(json.dumps, records)),
    ):
        assert [result["answer"] for result in answer(name, content)] == expected


def test_a_json_document_that_is_ambiguous_or_too_large_is_refused(answer, monkeypatch):
    assert "several lists" in answer(
        "in.json", json.dumps({"a": charts(1), "b": charts(1)}), status=2
    )
    monkeypatch.setattr("lown_cli.limits.DOCUMENT_BYTES", 100)
    assert "past the limit" in answer("in.json", json.dumps(charts(3)), status=2)


@pytest.mark.parametrize(
    ("before", "delimiter", "ending"),
    [
        ("", ",", "\n"),
        ("\ufeff", ";", "\r\n"),
        ("sep=;\r\n", ";", "\r\n"),
        ("My questions,,,\n,,,\n", ",", "\r"),
        ("", "\t", "\n"),
        ("", ", ", "\n\n"),
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(answer, expected, before, delimiter, ending):
    rows = [["ID", "Image", "Question", "note"]]
    rows += [
        [f"00{n}", r["image"], r["question"], '"a, ""b"";\nc"'] for n, r in enumerate(charts(3))
    ]
    results = answer("in.csv", before + ending.join(map(delimiter.join, [*rows, [""] * 4])))
    assert [(result["id"], result["answer"]) for result in results] == [
        *zip(["000", "001", "002"], expected, strict=True)
    ]
    assert {result["input"]["note"] for result in results} == {'a, "b";\nc'}


def test_a_bad_row_fails_alone_and_names_its_line(answer):
    image = charts(1)[0]["image"].encode()
    rows = [b"image,question", b"%b,What, then?", b"%b,Caf\xe9?", b'%b,"A" b', b"%b,List the bars."]
    results = answer("in.csv", b"\n".join(rows) % ((image,) * 4), status=1)
    for line, cause in enumerate(("3 cells under 2", "CSV UTF-8", "quotes"), 2):
        assert re.match(f"Line {line} of .*{cause}", results[line - 2]["error"])
    assert "answer" in results[3]
    assert "CSV UTF-8" in answer("in.csv", "image,question\na,b".encode("utf-16"), status=2)
    assert "two columns named" in answer("in.csv", "image,image\na,b", status=2)


def test_pictures_may_be_bytes_base64_or_data_uris(demo, expected):
    text = [base64.b64encode(picture).decode() for picture in PICTURES]
    for images in (
        PICTURES,
        text,
        [f"data:image/png;base64,{each}" for each in text],
        [base64.encodebytes(picture).decode() for picture in PICTURES],
        [{"bytes": picture, "path": "ignored.png"} for picture in PICTURES],
        [[each] for each in text],
    ):
        records = [
            record | {"image": image} for record, image in zip(charts(3), images, strict=True)
        ]
        results = list(demo.answer(records))
        assert [result["answer"] for result in results] == expected
        assert all(len(json.dumps(result["input"])) < 200 for result in results)
    [failed] = demo.answer([{"image": "data:image/png;base64,%%%" + text[0], "question": "?"}])
    assert "base64 is damaged" in failed["error"]
    assert len(json.dumps(failed["input"])) < 200


def tar_of(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in members:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def samples():
    for number, (picture, record) in enumerate(zip(PICTURES, charts(3), strict=True)):
        yield f"./part/._{number}.png", b"stub"
        yield f"./part/{number}.PNG", picture
        yield f"./part/{number}.json", json.dumps({"asks": record["question"]}).encode()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_tar_is_read_in_place_and_a_cut_one_keeps_its_whole_samples(answer, expected, pack):
    content = tar_of(samples())
    results = answer("in.tar", pack(content), "--prompt", "{json.asks}")
    assert [(result["id"], result["answer"]) for result in results] == [
        (f"part/{n}", each) for n, each in enumerate(expected)
    ]
    assert (results[1]["media"][0]["member"], results[1]["media"][0]["record"]) == (
        "./part/1.PNG",
        2,
    )
    last_picture = content.index(PICTURES[2])
    for cut in (last_picture + 100, last_picture + 1024, last_picture + 1100):
        *whole, failed = answer("in.tar", pack(content[:cut]), "--prompt", "{json.asks}", status=1)
        assert list(map(essence, whole)) == list(map(essence, results[:2]))
        assert "cut short" in failed["error"]


def test_tars_that_were_joined_and_a_link_lose_no_sample_silently(answer):
    link = tarfile.TarInfo("b.png")
    link.type, link.linkname = tarfile.LNKTYPE, "a.png"
    one = tar_of([("a.png", PICTURES[0])])
    first, second, failed = answer("in.tar", one + one + link.tobuf() + bytes(1024), status=1)
    assert essence(first) == essence(second)
    assert "a link, not a file" in failed["error"]


def test_a_clip_inside_a_tar(answer):
    record = read_jsonl(SAMPLES / "clips.jsonl")[0]
    content = tar_of([("a.mp4", (SAMPLES / record["video"]).read_bytes())])
    [result] = answer("in.tar", content, "--question", record["question"], "--frames", 8)
    assert record["reference"] in result["answer"]


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_tar_bomb_is_refused_from_its_header(answer, kind):
    header = tarfile.TarInfo("a.jpg")
    header.size, header.type = 2**32, kind
    [failed] = answer("in.tar.gz", gzip.compress(header.tobuf() + bytes(2**20)), status=1)
    assert "past the limit" in failed["error"]


def write_parquet(path, pictures, **options):
    questions = [record["question"] for record in charts(len(pictures))]
    pq.write_table(pa.table({"pixels": pictures, "question": questions}), path, **options)


def test_a_damaged_row_group_fails_alone(answer, tmp_path, expected):
    write_parquet(path := tmp_path / "in.parquet", PICTURES, row_group_size=1)
    content = bytearray(path.read_bytes())
    start = pq.read_metadata(path).row_group(1).column(0).dictionary_page_offset
    content[start : start + 30] = b"\xff" * 30
    first, failed, third = answer("in.parquet", bytes(content), status=1)
    assert [first["answer"], third["answer"], third["id"]] == [expected[0], expected[2], 3]
    assert failed["error"].startswith("Rows 2 to 2 of")
    assert "not a whole Parquet file" in answer("in.parquet", bytes(content[:-100]), status=2)


def test_a_parquet_bomb_is_refused_from_its_metadata(answer, tmp_path, monkeypatch):
    monkeypatch.setattr("lown_cli.limits.EMBEDDED_BYTES", 2**20)
    write_parquet(
        tmp_path / "in.parquet", [bytes([n]) * 2**19 for n in range(8)], compression="zstd"
    )
    [failed] = answer("in.parquet", None, status=1)
    assert "past the limit" in failed["error"]


def test_several_inputs_of_any_kind_and_one_bad_file_among_them(lown, tmp_path):
    (tmp_path / "bad.parquet").write_text("not Parquet")
    inputs = [
        *sorted((FORMATS / "img2dataset-webdataset").iterdir()),
        tmp_path / "bad.parquet",
        SAMPLES / "charts/chart-01.png",
    ]
    outcome = lown("caption", *inputs, "--model", "demo", status=1)
    assert ["error" in result for result in parse_jsonl(outcome.stdout)] == [False] * 3 + [
        True,
        False,
    ]
    assert "Passed over 2 files: 1 .parquet, 1 .json" in outcome.stderr


def test_a_walk_says_what_it_passed_over(lown):
    outcome = lown("caption", DATA / "inputs/more/walk", "--model", "demo")
    assert [Path(result["id"]).name for result in parse_jsonl(outcome.stdout)] == [
        "A.JPG",
        "b.Png",
        "c.JPEG",
    ]
    assert "2 hidden or system folder" in outcome.stderr


def test_a_folder_is_captioned_whole_whatever_its_metadata_lists(lown, tmp_path):
    folder = shutil.copytree(FORMATS / "imagefolder-csv/train", tmp_path / "train")
    (folder / "chart-02.png").rename(folder / "new.png")
    results = parse_jsonl(lown("caption", folder, "--model", "demo", status=1).stdout)
    assert [
        (Path(each["id"]).name, "text" in each["input"], "error" in each) for each in results
    ] == [
        ("chart-01.png", True, False),
        ("chart-03.png", True, False),
        ("new.png", False, False),
        ("chart-02.png", True, True),
    ]


def test_an_accent_may_be_spelt_either_way(demo, tmp_path):
    (tmp_path / "e\u0301te\u0301").mkdir()
    (tmp_path / "e\u0301te\u0301/caf\u00e9.png").write_bytes(PICTURES[0])
    [result] = demo.answer(
        [{"image": "\u00e9t\u00e9/cafe\u0301.png", "question": "?"}], media_root=tmp_path
    )
    assert result["media"][0]["path"] == str(tmp_path / "e\u0301te\u0301/caf\u00e9.png")


def test_extracted_frames_are_a_clip_as_a_folder_or_a_list(lown):
    outcome = lown(
        "video", DATA / "inputs/more/frame-folder.jsonl", "--model", "demo", "--frames", 4
    )
    folder, listed = parse_jsonl(outcome.stdout)
    assert essence(folder) | {"id": 2} == essence(listed)
    assert folder["media"][0]["frames"] == [0, 3, 7, 11]
    assert folder["media"][0]["sha256"] == listed["media"][0]["sha256"]


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("llava-questions.jsonl", "give --question-key text"),
        ("chartqa/test_human.json", "give --image '{imgname}'"),
        ("openai-batch.jsonl", "give --messages '{body.messages}'"),
        ("mlvu/1_plotQA.json", "give --choice '{candidates}'"),
    ],
)
def test_a_missing_option_is_suggested_by_what_the_keys_hold(lown, name, hint):
    stderr = lown(
        "answer", FORMATS / name, "--model", "demo", "--media-root", FORMATS / "images", status=1
    ).stderr
    assert hint in stderr
    assert "meant to be" not in stderr


def test_media_alone_is_captioned_but_a_records_own_question_is_never_ignored(lown):
    picture, arguments = SAMPLES / "charts/chart-01.png", ("--model", "demo", "--limit", 2)
    [alone] = parse_jsonl(lown("answer", picture, *arguments).stdout)
    assert alone["question"] == "Describe the image in detail."
    outcome = lown("answer", picture, SAMPLES / "charts.jsonl", *arguments, status=1)
    failed, asked = parse_jsonl(outcome.stdout)
    assert "no 'question'" in failed["error"]
    assert asked["question"] == asked["input"]["question"]
