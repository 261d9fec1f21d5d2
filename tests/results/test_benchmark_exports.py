import json
import shutil

import pytest

from tests.support import SAMPLES, read_jsonl, write_jsonl


def captioned(path, kind="image"):
    return {
        "id": path,
        "answer": "A café.",
        "media": [{"path": path, "bytes": 1}],
        "settings": {"format": 1},
        "input": {kind: path},
    }


def test_both_formats_hold_the_captions_of_a_real_run(lown, tmp_path):
    images = [tmp_path / name for name in ("a.png", "é.png")]
    for image, sample in zip(images, ("chart-01.png", "chart-02.png"), strict=True):
        shutil.copy(SAMPLES / "charts" / sample, image)
    results = tmp_path / "results.jsonl"
    lown("caption", *images, "--model", "demo", "--device", "cpu", "--out", results)
    first, second = (result["answer"] for result in read_jsonl(results))

    lown("export", results, "--format", "caparena", "--out", tmp_path / "arena.json")
    lown("export", results, "--format", "decapbench", "--out", tmp_path / "decap.jsonl")

    assert json.loads((tmp_path / "arena.json").read_text()) == {"a.png": first, "é.png": second}
    assert read_jsonl(tmp_path / "decap.jsonl") == [
        {"image_path": str(images[0]), "caption": first},
        {"image_path": str(images[1]), "caption": second},
    ]


FAILED = {"id": 2, "error": "b.jpg is empty.", "settings": {"format": 1}, "input": {}}


@pytest.mark.parametrize("benchmark", ["caparena", "decapbench"])
@pytest.mark.parametrize(
    ("results", "message"),
    [
        ([], "holds no results"),
        ([captioned("/x/a.jpg"), FAILED], "1 of 2 items"),
        ([captioned("/x/a.jpg"), captioned("/y/a.jpg")], "/x/a.jpg and /y/a.jpg"),
        ([captioned("/x/a.mp4", "video")], "not the caption of one image"),
        ([{"image": "a.jpg"}], "not a result that lown wrote"),
    ],
)
def test_a_refusal_leaves_the_output_alone(lown, tmp_path, benchmark, results, message):
    path, out = write_jsonl(tmp_path / "results.jsonl", results), tmp_path / "out"
    out.write_text("earlier")
    assert message in lown("export", path, "--format", benchmark, "--out", out, status=2).stderr
    assert out.read_text() == "earlier"


@pytest.mark.parametrize(
    ("out", "message"), [("results.jsonl", "would replace"), ("absent/out", "Cannot write")]
)
def test_a_bad_output_path_is_refused(lown, tmp_path, out, message):
    path = write_jsonl(tmp_path / "results.jsonl", [captioned("/x/a.jpg")])
    outcome = lown("export", path, "--format", "caparena", "--out", tmp_path / out, status=2)
    assert message in outcome.stderr
    assert read_jsonl(path) == [captioned("/x/a.jpg")]
