"""A results file holds its input's results and nothing else, and no answer is ever dropped."""

import errno
import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

from lown_cli.media.source import Source
from lown_cli.models.catalog import DEMO_FOLDER
from tests.support import SAMPLES, charts, essence, read_jsonl, write_jsonl


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def run(lown, tmp_path, out):
    def run(records, *options, status=0):
        source = write_jsonl(tmp_path / "in.jsonl", records)
        outcome = lown("answer", source, "--model", "demo", "--out", out, *options, status=status)
        assert outcome.stdout == ""
        run.stderr = outcome.stderr
        return outcome.stderr if status == 2 else read_jsonl(out)

    return run


@pytest.fixture
def unused(tmp_path):
    path = tmp_path / "out.unused.jsonl"
    return lambda: read_jsonl(path) if path.exists() else None


def test_a_finished_run_is_left_alone_and_reads_no_model_and_no_media(
    run, out, monkeypatch, forbid_loading
):
    records = charts(4)
    records[1]["lown"] = {"length": 14}
    first, before = run(records), out.stat()
    forbid_loading()
    monkeypatch.setattr(Source, "sha256", property(only_for_weights(Source.sha256.func)))
    assert run(records, "--batch-size", 2) == first
    assert (out.stat().st_ino, out.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def only_for_weights(digest):
    def checked(source):
        assert source.path.parent == DEMO_FOLDER
        return digest(source)

    return checked


def test_corrected_references_cost_nothing_and_are_scored_once(
    run, lown, out, unused, forbid_loading
):
    right = charts(10)
    first = run([record | {"reference": "wrong", "id": "old"} for record in right])
    forbid_loading()
    results = run(right)
    assert [(result["id"], result["input"]) for result in results] == [(r["id"], r) for r in right]
    assert [result["seconds"] for result in results] == [result["seconds"] for result in first]
    score = json.loads(lown("score", out, "--json").stdout)
    assert (score["score"], score["items"], unused()) == (1, 10, None)


def test_deleted_records_move_aside_and_come_back(run, unused, forbid_loading):
    first = run(charts(4))
    forbid_loading()
    assert run(charts(4)[:1:-1]) == first[:1:-1]
    assert unused() == first[:2]
    assert "Moved 2 stored answers" in run.stderr
    assert (run([]), unused()) == ([], [*first[:2], *first[:1:-1]])
    assert (run(charts(4)), unused()) == (first, None)


def test_the_same_question_is_the_same_however_it_is_given(run, forbid_loading):
    [record] = charts(1)
    [first], question = run([record]), record.pop("question")
    forbid_loading()
    for fields, options in (
        ({}, ["--question", question]),
        ({"query": f" <image>\n{question} "}, ["--question-key", "query"]),
        ({"rest": question[6:]}, ["--prompt", question[:6] + "{rest}"]),
        ({"messages": [{"role": "user", "content": question}]}, []),
    ):
        results = run([record | fields] * 2, *options)
        assert [result["seconds"] for result in results] == [first["seconds"]] * 2


def test_failed_records_and_changed_files_are_run_again(run, tmp_path, unused):
    samples = charts(2)
    records = [samples[0] | {"image": "a.png"}, samples[1] | {"image": "b.png"}]
    shutil.copy(samples[1]["image"], tmp_path / "a.png")
    stale, _ = run(records, status=1)
    for sample, record in zip(samples, records, strict=True):
        shutil.copy(sample["image"], tmp_path / record["image"])
    results = run(records)
    assert unused() == [stale]
    assert list(map(essence, results)) == list(map(essence, run(samples, "--overwrite")))


def test_media_is_known_by_its_content(run, tmp_path, forbid_loading):
    for folder, sample in zip("ab", charts(2), strict=True):
        (tmp_path / folder).mkdir()
        Image.open(sample["image"]).save(tmp_path / folder / "same-size.bmp")
        os.utime(tmp_path / folder / "same-size.bmp", (0, 0))
    records = [{"image": "same-size.bmp", "question": "List the bars."}]
    [first] = run(records, "--media-root", tmp_path / "a")
    (tmp_path / "a").rename(tmp_path / "moved")
    [second] = run(records, "--media-root", tmp_path / "b")
    assert second["answer"] != first["answer"]
    forbid_loading()
    [moved] = run(records, "--media-root", tmp_path / "moved")
    assert moved["seconds"] == first["seconds"]
    assert moved["media"][0]["path"] == str(tmp_path / "moved/same-size.bmp")
    # In place, with the same size and the same time of modification.
    shutil.copy2(tmp_path / "b/same-size.bmp", tmp_path / "moved/same-size.bmp")
    assert run(records, "--media-root", tmp_path / "moved")[0]["answer"] == second["answer"]


def test_captions_survive_a_move_and_another_spelling_of_the_folder(
    lown, tmp_path, out, monkeypatch, forbid_loading
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES / "charts", "photos")
    lown("caption", "photos", "--model", "demo", "--out", out, "--limit", 3)
    forbid_loading()
    shutil.copytree("photos", "copy")
    lown("caption", tmp_path / "copy", "--model", "demo", "--out", out, "--limit", 3)
    assert [result["id"] for result in read_jsonl(out)] == [
        f"{tmp_path}/copy/chart-0{number}.png" for number in (1, 2, 3)
    ]


def test_shards_and_limits_narrow_what_is_computed_and_not_what_is_kept(
    run, unused, forbid_loading
):
    records = charts(6)
    pilot = run(records, "--limit", 2)
    assert [result["id"] for result in pilot] == ["q0", "q1"]
    assert "the whole input (6 items) would take about" in run.stderr
    assert [result["id"] for result in run(records, "--shard", "1/2")] == ["q0", "q1", "q3", "q5"]
    whole = run(records)
    assert whole[:2] == pilot
    forbid_loading()
    assert run(records, "--limit", 1) == run(records, "--shard", "2/3") == whole
    assert unused() is None


def test_shards_split_the_input_and_keep_its_line_numbers(run):
    records = [{"image": record["image"], "question": record["question"]} for record in charts(7)]
    parts = [run(records, "--shard", f"{index}/3", "--overwrite") for index in range(3)]
    assert [[result["id"] for result in part] for part in parts] == [[1, 4, 7], [2, 5], [3, 6]]


def test_a_shards_file_does_not_take_in_equal_records_of_other_shards(run):
    records = [charts(1)[0] | {"id": number} for number in range(4)]
    for _ in range(2):
        assert [result["id"] for result in run(records, "--shard", "1/2")] == [1, 3]


@pytest.mark.parametrize("cut", [1, 2, 100])
def test_a_torn_last_line_is_mended(run, out, cut):
    first = run(charts(3))
    out.write_bytes(out.read_bytes()[:-cut])
    results = run(charts(4))
    assert results[:2] == first[:2]
    assert [result["id"] for result in results] == ["q0", "q1", "q2", "q3"]


def test_other_settings_are_refused_by_name_but_a_moved_model_is_not(run, tmp_path, forbid_loading):
    first = run(charts(2))
    forbid_loading()
    refusal = run(charts(2), "--decoder", "baseline", status=2)
    assert 'decoder is "lown" there, "baseline" here' in refusal
    assert "dtype is" in run(charts(2), "--dtype", "bfloat16", "--device", "cpu", status=2)
    assert "max_tiles is null there, 0 here" in run(charts(2), "--max-tiles", 0, status=2)
    moved = run(charts(2), "--model", shutil.copytree(DEMO_FOLDER, tmp_path / "copy"))
    assert list(map(essence, moved)) == list(map(essence, first))


def test_one_changed_weight_anywhere_is_another_model(checkpoint_of, tmp_path, monkeypatch):
    from lown_cli.models.checkpoint import open_checkpoint

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("lown_cli.models.fingerprint.REMEMBERED_FROM_BYTES", 2**20)
    folder = shutil.copytree(checkpoint_of("lavida"), tmp_path / "model")
    shard = max(folder.glob("*.safetensors"))
    tensors = {name: tensor.clone() for name, tensor in load_file(shard).items()}
    revisions = [open_checkpoint(str(folder)).revision for _ in range(2)]
    assert revisions[0] == revisions[1]
    assert any((tmp_path / "cache/lown").iterdir())
    for name in sorted(tensors)[::6]:
        tensors[name].view(-1)[-1] += 1
        save_file(tensors, shard)
        revisions.append(open_checkpoint(str(folder)).revision)
    assert len(set(revisions)) == len(revisions) - 1


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
@pytest.mark.parametrize("name", ["out.jsonl", "out.unused.jsonl"])
@pytest.mark.parametrize(
    "content", ["my notes", '{"id": 1, "image": "a.png"}', '{"id": 1, "answ\n{}\n']
)
def test_any_other_file_is_left_alone(run, tmp_path, content, name, options):
    (tmp_path / name).write_text(content)
    assert "is not a result that lown wrote" in run(charts(1), *options, status=2)
    assert (tmp_path / name).read_text() == content


def test_overwriting_destroys_an_answer_only_once_it_has_a_new_one(run, tmp_path, unused):
    first, broken = run(charts(3)), shutil.copytree(DEMO_FOLDER, tmp_path / "broken")
    next(broken.glob("*.safetensors")).write_text("cut")
    assert "damaged" in run(charts(1), "--overwrite", "--model", broken, status=2)
    assert run([], "--overwrite") == first
    assert (
        run([record | {"image": "gone.png"} for record in charts(3)], "--overwrite", status=1)
        == first
    )
    assert "left as it was" in run.stderr
    records = [{"image": "gone.png"}, *charts(2)]
    results = run(records, "--overwrite", "--length", 14, status=1)
    assert [result["input"] for result in results] == records
    assert unused() == first[2:]


def test_max_length_redoes_only_what_was_cut_off(run, forbid_loading):
    records = [
        record | {"lown": {"length": length}}
        for record, length in zip(charts(2), (16, 4), strict=True)
    ]
    whole, cut = run(records)
    assert (whole["finish"], cut["finish"]) == ("stop", "length")
    again, grown = run(records, "--max-length", 16)
    assert again["seconds"] == whole["seconds"]
    assert [each["length"] for each in grown["shorter_tries"]] == [4, 8]
    assert grown["shorter_tries"][0]["flops"] == cut["flops"]
    assert (grown["finish"], grown["settings"]["length"]) == ("stop", 16)
    assert essence(grown) == essence(run(charts(2), "--overwrite")[1])
    fresh = run(records, "--max-length", 16, "--overwrite")
    assert essence(fresh[1]) == essence(grown)
    forbid_loading()
    assert run(records, "--max-length", 16) == fresh


def test_the_input_is_never_the_output(lown, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", charts(1))
    (tmp_path / "link").symlink_to(source)
    outcome = lown(
        "answer", source, "--model", "demo", "--out", tmp_path / "link", "--overwrite", status=2
    )
    assert "is the input" in outcome.stderr
    assert read_jsonl(source) == charts(1)


def test_an_output_that_is_a_loop_of_links(run, lown, out):
    out.symlink_to(out)
    assert "symbolic links" in run(charts(1), status=2)


def test_a_file_system_without_flock(run, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    lock = Path(tmp_path / ".out.jsonl.lock")
    assert len(run(charts(2))) == 2
    for holder in (f"{os.getpid()} {socket.gethostname()}", "1 elsewhere"):
        lock.write_text(holder)
        assert "Another run is writing" in run(charts(3), status=2)
    os.utime(lock, (0, 0))
    assert len(run(charts(3)[::-1])) == 3
    assert not lock.exists()
