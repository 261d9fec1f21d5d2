"""What users ask for, on the bundled model and through the Python API."""

import itertools
import json

import pytest
from PIL import Image

from lown_cli import LownError
from lown_cli.models.catalog import DEMO_FOLDER
from tests.support import (
    DATA,
    PARITY,
    SAMPLES,
    cases,
    charts,
    essence,
    parse_jsonl,
    read_jsonl,
    write_jsonl,
)


def is_right(result):
    reference = result["input"]["reference"]
    return any(
        each in result["answer"]
        for each in ([reference] if isinstance(reference, str) else reference)
    )


def test_the_demo_gets_its_charts_right_and_says_what_it_is(lown):
    outcome = lown("answer", SAMPLES / "charts.jsonl", "--model", "demo")
    results = parse_jsonl(outcome.stdout)
    assert [is_right(result) for result in results] == [True] * 20
    assert list(results[0]) == [
        *("id", "question", "answer", "finish", "confidence"),
        *("full_passes", "text_only_passes", "looks", "visual_tokens", "flops"),
        *("seconds", "media", "settings", "input"),
    ]
    assert "knows only its own" in outcome.stderr
    for row in (
        "Failures",
        "Ran out of length",
        "TEXT-ONLY passes",
        "TFLOPs",
        "95th",
        "Items per second",
    ):
        assert row in outcome.stderr
    assert sum(path.stat().st_size for path in DEMO_FOLDER.iterdir()) < 10e6


@pytest.mark.parametrize("frames", [8, 32])
def test_the_demo_gets_its_clips_right(lown, frames):
    outcome = lown("video", SAMPLES / "clips.jsonl", "--model", "demo", "--frames", frames)
    results = parse_jsonl(outcome.stdout)
    assert [is_right(result) for result in results] == [True] * 6
    assert len(results[0]["media"][0]["frames"]) == frames


def test_clips_may_be_named_directly(lown):
    record = read_jsonl(SAMPLES / "clips.jsonl")[0]
    outcome = lown(
        "video",
        SAMPLES / record["video"],
        "--model",
        "demo",
        "--question",
        record["question"],
        "--fps",
        2,
    )
    [result] = parse_jsonl(outcome.stdout)
    assert record["reference"] in result["answer"]
    assert result["media"][0]["frames"] == list(range(0, 48, 6))


def test_on_unseen_charts_lown_keeps_the_quality_for_less(lown, demo, tmp_path):
    lown("samples", tmp_path, "--charts", 200, "--clips", 0, "--seed", 7)
    records = read_jsonl(tmp_path / "charts.jsonl")
    baseline, ours = (
        list(demo.answer(records, media_root=tmp_path, decoder=name))
        for name in ("baseline", "lown")
    )
    assert sum(map(is_right, baseline)) >= 0.9 * 200
    assert sum(map(is_right, ours)) >= sum(map(is_right, baseline)) - 0.03 * 200
    assert sum(result["flops"] for result in ours) <= 0.6 * sum(
        result["flops"] for result in baseline
    )


def test_stop_strings_are_matched_as_text_however_they_are_tokenised(demo):
    record = charts(1)[0]
    [whole] = demo.answer([record], decoder="baseline")
    [cut] = demo.answer([record], decoder="baseline", stop=["never", "ar in"], trace=True)
    assert whole["answer"].startswith("The tallest bar in")
    assert (cut["answer"], cut["finish"]) == ("The tallest b", "stop")
    assert cut["tokens"] == ["The", " tallest", " b"]


def test_a_stop_string_ends_decoding_early_on_lavida_too(model_of):
    case = cases("lavida")[0]
    options = {"media_root": PARITY / "lavida", "decoder": "baseline", "stop": "w1031"}
    [result] = model_of("lavida").answer([case], **options)
    assert (result["answer"], result["finish"]) == ("", "stop")
    assert result["full_passes"] <= case["expect"]["baseline"]["full_passes"]


def test_each_family_takes_the_media_that_it_can(model_of):
    still = {
        "image": PARITY / "media/384x384.png",
        "question": "?",
        "lown": {"length": 2, "frames": 2},
    }
    clip = still | {"image": None, "video": SAMPLES / "clips/clip-01.mp4"}
    records = [still, still | {"image": [still["image"]] * 2}, clip]
    for family in ("llada-v", "vidlada"):
        rows = [result["visual_tokens"] for result in model_of(family).answer(records)]
        assert rows == [729 + 27 * 28, 2 * 729, 2 * 210]
    one, two, refused = model_of("lavida").answer(records)
    assert two["visual_tokens"] == 2 * one["visual_tokens"]
    assert "LaViDa does not take video" in refused["error"]


def test_the_papers_video_setting_runs_block_by_block(lown, checkpoint_of):
    clip = PARITY / "media/short-416x400-8fps-11f.mp4"
    budget = ("--length", 128, "--steps", 128, "--block-length", 32)
    outcome = lown(
        "video", clip, "--model", checkpoint_of("vidlada"), "--fps", 1, *budget, "--trace"
    )
    [result] = parse_jsonl(outcome.stdout)
    assert result["media"][0]["frames"] == [0, 8]
    blocks = [slot // 32 for step in result["trace"] for slot in step["positions"]]
    assert blocks == sorted(blocks)


@pytest.mark.parametrize(
    ("family", "options", "expected"),
    [
        ("llada-v", {}, (32, 32, "")),
        ("llada-v", {"preset": "reason"}, (96, 48, " /think")),
        ("llada-v", {"preset": "reason", "length": 32}, (32, 32, " /think")),
        ("vidlada", {"preset": "sentence"}, (32, 32, "\nAnswer in one sentence./no_think")),
        ("lavida", {"preset": "detailed", "steps": 64}, (128, 64, "\nAnswer in detail.")),
    ],
)
def test_presets(model_of, family, options, expected):
    settings = model_of(family).settings(options)
    assert (settings.length, settings.steps, settings.suffix) == expected
    assert model_of(family).settings({}, captioning=True).length == 128


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": 0.5}, "--keep needs --prune"),
        ({"prune": "redvtp", "keep": 0}, "--keep must be a number"),
        ({"refresh": 4, "cache": "prefix"}, "--refresh needs --cache fast-dllm"),
        ({"period": 2}, "--period needs --decoder periodic"),
        ({"probe": "dependence"}, "needs --decoder baseline"),
        ({"decoder": "threshold", "steps": 4}, "drop --steps"),
        ({"length": 12, "steps": 4, "block_length": 4}, "divide evenly"),
        ({"shift": float("nan")}, "--shift must be"),
        ({"stop": ""}, "not empty"),
        ({"lenght": 8}, "Did you mean 'length'"),
    ],
)
def test_options_that_make_no_sense_are_refused_before_any_record(demo, options, message):
    with pytest.raises(LownError, match=message):
        demo.answer([], **options)


@pytest.mark.parametrize(
    ("options", "row"),
    [
        (["--probe", "audit"], "FULL would change"),
        (["--probe", "dependence", "--decoder", "baseline"], "depend on"),
    ],
)
def test_probes_add_counts_and_rates(lown, tmp_path, options, row):
    outcome = lown(
        "answer", write_jsonl(tmp_path / "in.jsonl", charts(3)), "--model", "demo", *options
    )
    assert all(result["probe"]["flops"] > 0 for result in parse_jsonl(outcome.stdout))
    assert row in outcome.stderr


def test_a_typed_newline_is_a_stop(lown, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", charts(1))
    outcome = lown("answer", source, "--model", "demo", "--stop", r"\n", "--stop", r"\newline")
    assert json.loads(outcome.stdout)["settings"]["stop"] == ["\n", r"\newline"]


def test_pil_images_are_answered_like_their_files(demo):
    records = charts(4)

    def in_memory():
        for record in records:
            with Image.open(record["image"]) as image:
                yield record | {"image": image}

    assert list(map(essence, demo.answer(in_memory()))) == list(map(essence, demo.answer(records)))
    with Image.open(DATA / "inputs/truncated.jpg") as image:
        assert "truncated" in next(demo.answer([records[0] | {"image": image}]))["error"]


def test_an_endless_iterable_is_read_lazily_and_may_be_abandoned(demo):
    taken, record = itertools.count(), charts(1)[0]
    results = demo.answer(record for _ in taken)
    assert [result["id"] for result in itertools.islice(results, 3)] == ["q0"] * 3
    results.close()
    assert next(taken) < 1100
    assert all(map(is_right, demo.answer(charts(5))))


def test_two_runs_may_be_interleaved_or_chained(demo):
    records = charts(150)
    for ours, baseline in zip(
        demo.answer(records), demo.answer(records, decoder="baseline"), strict=True
    ):
        assert (ours["id"], baseline["text_only_passes"]) == (baseline["id"], 0)
    chained = demo.answer(result["input"] for result in demo.answer(records))
    assert [result["input"] for result in chained] == records


def test_an_error_in_the_callers_iterable_comes_after_the_results_before_it(demo):
    def records():
        yield from charts(2)
        raise KeyError("theirs")

    results = demo.answer(records())
    assert [next(results)["id"], next(results)["id"]] == ["q0", "q1"]
    with pytest.raises(KeyError, match="theirs"):
        next(results)
