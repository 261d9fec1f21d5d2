"""Files that release 0.1.0 wrote still open and resume. They must never be regenerated."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from lown_cli.models import fingerprint
from lown_cli.models.catalog import DEMO_FOLDER
from lown_cli.results.lines import read_results
from tests.support import DATA, SAMPLES, read_jsonl, write_jsonl

WRITTEN = DATA / "written-by-0.1.0"
ASKED = ("answer", "in.jsonl", "--question", "What moves?")
METHODS = "--preset reason --decoder threshold --prune redvtp --cache fast-dllm --stop x"


@pytest.fixture
def restore(tmp_path, monkeypatch, forbid_loading):
    """Lays out the media, and copies a file as if that release had run today's demo weights."""
    forbid_loading()
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "moved"))
    Path("photos").mkdir()
    for name in ("chart-01.png", "chart-02.png"):
        shutil.copy(f"charts/{name}", "photos")
        shutil.copy(f"charts/{name}", ".")
    shutil.copy(WRITTEN / "in.jsonl", ".")
    small = [DEMO_FOLDER / "config.json", DEMO_FOLDER / "tokenizer.json"]
    revision = fingerprint.sampled(small, sorted(DEMO_FOLDER.glob("*.safetensors")))

    def restore(path, folder="/data"):
        text = re.sub(r'(?<="revision": ")\w+', revision, path.read_text()).replace(
            '"/data', f'"{folder}'
        )
        Path("out.jsonl").write_text(text)
        return [result.get("seconds") for result in read_results(Path("out.jsonl"))]

    return restore


def test_the_old_fingerprint_is_still_computed_as_it_was(tmp_path):
    for name, content in (("a", b"a"), ("b", b"b"), ("w", bytes(range(251)) * 100_000)):
        (tmp_path / name).write_bytes(content)
    assert (
        fingerprint.sampled([tmp_path / "a", tmp_path / "b"], [tmp_path / "w"])
        == "beb5c72eb532a7b888dce7bd"
    )


@pytest.mark.parametrize("has_moved", [True, False])
@pytest.mark.parametrize(
    ("name", "command", "status"),
    [
        ("plain", ASKED, 1),
        ("methods", (*ASKED, *METHODS.split()), 1),
        ("captions", ("caption", "photos", "--preset", "sentence"), 0),
    ],
)
def test_nothing_is_computed_again(lown, restore, name, command, status, has_moved):
    paid = restore(WRITTEN / f"{name}.jsonl", "/data" if has_moved else Path.cwd())
    for _ in range(2):
        lown(*command, "--model", "demo", "--out", "out.jsonl", status=status)
        results = read_jsonl("out.jsonl")
        assert [result.get("seconds") for result in results] == paid
        assert all(media["sha256"] for result in results for media in result.get("media", []))
    assert not Path("out.unused.jsonl").exists()


def test_results_of_format_1_open_score_and_resume_with_new_references(lown, restore):
    stored = list(read_results(DATA / "results-format-1.jsonl"))
    assert [result.get("finish") for result in stored] == ["stop", "stop", None]
    assert (
        json.loads(lown("score", DATA / "results-format-1.jsonl", "--json").stdout)["score"]
        == 2 / 3
    )
    restore(DATA / "results-format-1.jsonl")
    os.truncate("chart-02.png", stored[1]["media"][0]["bytes"])  # It was another picture then.
    source = write_jsonl(Path("in.jsonl"), [stored[1]["input"] | {"reference": "new"}])
    lown("answer", source, "--model", "demo", "--out", "out.jsonl")
    [kept], [moved] = read_jsonl("out.jsonl"), read_jsonl("out.unused.jsonl")
    assert (kept["trace"], kept["input"]["reference"]) == (stored[1]["trace"], "new")
    assert (moved["answer"], moved["input"]) == (stored[0]["answer"], stored[0]["input"])


def test_a_record_nested_as_deeply_as_that_release_allowed_still_opens(lown, restore):
    restore(WRITTEN / "captions.jsonl")
    out = Path("out.jsonl")
    out.write_text(
        out.read_text().replace('"input": {', f'"input": {{"a": {"[" * 985}{"]" * 985}, ')
    )
    lown("caption", "photos", "--preset", "sentence", "--model", "demo", "--out", out)
    assert len(read_jsonl(out)) == 2
