import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support import DATA, SAMPLES, charts, read_jsonl, write_jsonl

PICTURES = [(SAMPLES / f"charts/chart-0{number}.png").read_bytes() for number in (1, 2, 3)]


@pytest.fixture
def captioned(lown, tmp_path, monkeypatch):
    """Captions a copy of an example, and checks at the end that the copy has not changed."""
    monkeypatch.chdir(tmp_path)
    before = {}

    def captioned(name, *options, status=0):
        shutil.copytree(DATA / "formats" / name, "source")
        before.update({path: path.read_bytes() for path in Path("source").rglob("*.*")})
        lown("caption", "source", "--model", "demo", "--out", "c.jsonl", *options, status=status)
        return [result.get("answer") for result in read_jsonl("c.jsonl")]

    yield captioned
    assert {path: (tmp_path / path).read_bytes() for path in before} == before


@pytest.fixture
def export(lown):
    def export(kind, out, *options, status=0):
        return lown(
            "export", "c.jsonl", "--format", kind, "--out", out, *options, status=status
        ).stderr

    return export


def members(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


@pytest.mark.parametrize(
    ("name", "out"), [("images", "source"), ("images", "new"), ("hf-parquet", "new")]
)
def test_imagefolder_names_each_picture_from_its_own_folder(captioned, export, name, out):
    answers = captioned(name)
    for _ in range(2):
        export("imagefolder", out)
    rows = read_jsonl(f"{out}/metadata.jsonl")
    assert [row["text"] for row in rows] == answers
    assert [Path(out, row["file_name"]).read_bytes() for row in rows] == PICTURES
    assert Path(out, "media").exists() == (out == "new")


def test_metadata_that_is_a_source_is_never_replaced(captioned, export):
    captioned("imagefolder-jsonl")
    assert "source" in export("imagefolder", "source/train", "--overwrite", status=2)


def test_new_shards_keep_each_sample_and_its_alt_text(captioned, export, monkeypatch):
    monkeypatch.setattr("lown_cli.results.exports.webdataset.SAMPLES_IN_A_SHARD", 2)
    answers = captioned("img2dataset-webdataset")
    export("webdataset", "new")
    expected = {
        name.replace(".txt", ".original.txt"): data
        for name, data in members("source/00000.tar").items()
    }
    expected |= {f"00000000{n}.txt": answer.encode() for n, answer in enumerate(answers)}
    assert members("new/00000.tar") | members("new/00001.tar") == expected
    for taken in ("new", "source", "source/00000.tar"):
        assert "never replaced" in export("webdataset", taken, status=2)


def test_failed_cut_off_and_changed_items_are_left_out_and_counted(
    lown, export, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    good, changed, cut = charts(3)
    records = [
        good,
        changed | {"image": shutil.copy(changed["image"], "b.png")},
        cut | {"lown": {"length": 2}},
        {},
    ]
    lown(
        "answer",
        write_jsonl(Path("in.jsonl"), records),
        "--model",
        "demo",
        "--out",
        "c.jsonl",
        status=1,
    )
    Path("b.png").write_bytes(PICTURES[1][::-1])
    assert "Left out 3: 1 changed file, 1 ran out of length, 1 failed" in export(
        "webdataset", "a.tar", status=1
    )
    assert members("a.tar")["000000000.png"] == PICTURES[0]
    assert len(members("a.tar")) == 3


def test_the_table_is_flat_and_has_a_row_for_each_result(captioned, export):
    answers = captioned("img2dataset-parquet", status=1)
    for _ in range(2):
        export("parquet", "table.parquet")
    table = pq.read_table("table.parquet")
    assert not any(field.type.num_fields for field in table.schema)
    assert table["answer"].to_pylist() == answers
    assert table["input_width"].to_pylist() == [256, 256, 256, None]
    assert table["error"].null_count == 3
    assert "would replace" in export("parquet", "source/00000.parquet", status=2)


@pytest.mark.parametrize("kind", ["imagefolder", "parquet", "caparena", "decapbench"])
def test_no_export_replaces_a_file_of_another_kind(captioned, export, kind):
    captioned("images")
    questions = write_jsonl(Path("questions.jsonl"), charts(2))
    assert "would replace" in export(kind, questions, "--overwrite", status=2)
    assert read_jsonl(questions) == charts(2)
