import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.support import DATA, SAMPLES, parse_jsonl, write_jsonl


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos/more/.hidden").mkdir(parents=True)
    names = ("b.PNG", "a.png", "a.jpg", "more/c.webp", "more/.hidden/d.png", "._b.png")
    for number, name in enumerate(names, 1):
        Image.open(SAMPLES / f"charts/chart-{number:02}.png").save(f"photos/{name}")
    shutil.copy(SAMPLES / "clips/clip-01.mp4", "photos/clip.mp4")
    Path("photos/notes.md").write_text("not a picture")
    Path("photos/more/loop").symlink_to("..")
    return Path("photos")


@pytest.fixture
def caption(lown, photos):
    def caption(*options, status=0):
        outcome = lown("caption", photos, "--model", "demo", *options, status=status)
        return {result["id"]: result.get("answer") for result in parse_jsonl(outcome.stdout)}

    return caption


def sidecars(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.txt")}


def test_folders_are_walked_in_name_order(caption, photos):
    answers = caption()
    assert list(answers) == [
        f"photos/{name}" for name in ("a.jpg", "a.png", "b.PNG", "clip.mp4", "more/c.webp")
    ]
    assert [answer.split()[1] for answer in answers.values()] == ["chart"] * 3 + ["clip", "chart"]
    assert sidecars(photos) == {}


def test_sidecars_never_collide_and_are_never_replaced_unasked(caption, photos):
    (photos / "b.txt").write_text("mine")
    answers = caption("--sidecar", "--sidecar-before", "ohwx, ", "--sidecar-after", " 图")
    named = {
        "a.jpg.txt": "a.jpg",
        "a.png.txt": "a.png",
        "clip.txt": "clip.mp4",
        "more/c.txt": "more/c.webp",
    }
    expected = {text: f"ohwx, {answers[f'photos/{media}']} 图" for text, media in named.items()}
    assert sidecars(photos) == expected | {"b.txt": "mine"}
    assert caption("--sidecar") == {}
    assert caption("--sidecar", "--sidecar-replace")["photos/b.PNG"] == sidecars(photos)["b.txt"]


def test_a_resumed_run_writes_the_sidecars_that_are_missing(caption, photos, forbid_loading):
    caption("--out", "out.jsonl")
    forbid_loading()
    caption("--out", "out.jsonl", "--sidecar")
    assert len(sidecars(photos)) == 5


def test_a_bad_file_gets_no_sidecar_and_a_blocked_sidecar_loses_no_answer(caption, photos):
    (photos / "empty.jpg").touch()
    (photos / "b.txt").mkdir()
    answers = caption("--sidecar", "--sidecar-replace", status=1)
    assert answers["photos/b.PNG"].startswith("A chart")
    assert answers["photos/empty.jpg"] is None
    assert not (photos / "empty.txt").exists()


def test_shards_cover_a_folder_between_them_while_sidecars_appear(caption):
    parts = [caption("--sidecar", "--shard", f"{index}/2") for index in range(2)]
    assert (len(parts[0]), len(parts[1]), len(parts[0] | parts[1])) == (3, 2, 5)


def test_a_folder_with_nothing_to_caption(lown, tmp_path):
    assert "Found no images or clips" in lown("caption", tmp_path, status=2).stderr


def test_skipped_files_keep_their_results_even_when_overwriting(caption, photos):
    caption("--sidecar", "--out", "out.jsonl")
    first = Path("out.jsonl").read_bytes()
    for options in ([], ["--overwrite", "--length", 8]):
        caption("--sidecar", "--out", "out.jsonl", *options)
        assert Path("out.jsonl").read_bytes() == first


def test_a_caption_that_was_cut_off_gets_no_sidecar_until_it_is_redone(lown, caption, photos):
    outcome = lown("caption", photos, "--model", "demo", "--sidecar", "--length", 4, status=1)
    assert sidecars(photos) == {}
    assert f"  {photos.absolute()}/more/c.webp\n" in outcome.stderr
    answers = caption("--sidecar", "--length", 4, "--max-length", 16)
    assert sidecars(photos)["b.txt"] == answers["photos/b.PNG"] == caption()["photos/b.PNG"]


def test_named_files_of_unknown_suffixes_do_not_share_a_sidecar(lown, tmp_path):
    scans = [
        shutil.copy(SAMPLES / f"charts/chart-0{n}.png", tmp_path / f"scan.00{n}") for n in (1, 2)
    ]
    lown("caption", *scans, "--model", "demo", "--sidecar")
    assert sorted(sidecars(tmp_path)) == ["scan.001.txt", "scan.002.txt"]


def test_another_suffix_leaves_the_alt_text_alone(lown, tmp_path):
    folder = shutil.copytree(DATA / "formats/img2dataset-files", tmp_path / "files")
    before = sidecars(folder)
    lown("caption", folder, "--model", "demo", "--sidecar-suffix", ".caption")
    assert (sidecars(folder), len(list(folder.rglob("*.caption")))) == (before, 3)


def test_two_records_cannot_silently_share_a_sidecar(lown, photos):
    records = [
        {"image": "photos/b.PNG", "question": each} for each in ("List the bars.", "What is shown?")
    ]
    outcome = lown(
        "answer", write_jsonl(Path("in.jsonl"), records), "--model", "demo", "--sidecar", status=1
    )
    assert sidecars(photos) == {"b.txt": parse_jsonl(outcome.stdout)[0]["answer"]}
    assert "different answers" in outcome.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sidecar-before", "caf\udce9"], "UTF-8"),
        (["--sidecar-suffix", ".jpg"], "plain text"),
        (["--sidecar-suffix", "/../x"], "plain text"),
        (["--question", "A?", "--question", "B?"], "one question"),
    ],
)
def test_sidecar_options_that_cannot_work(lown, photos, options, message):
    assert (
        message
        in lown("caption", photos, "--model", "demo", "--sidecar", *options, status=2).stderr
    )
