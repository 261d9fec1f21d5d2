"""The awkward files in tests/data/inputs, each against its plain twin or its error."""

import json

import pytest

from lown_cli.errors import RecordError
from lown_cli.media.images import read_image
from tests.media.samples import INPUTS, distance, read

CASES = [json.loads(line) for line in (INPUTS / "cases.jsonl").read_text("utf-8").splitlines()]


def cases(clips, errors):
    return [
        pytest.param(case, id=case["file"])
        for case in CASES
        if case.get("same_as", case["file"]).endswith(".mp4") == clips
        and ("error" in case) == errors
    ]


def assert_matches(picture, twin, exact):
    assert distance(picture, twin) == 0 if exact else distance(picture, twin) < 6


@pytest.mark.parametrize("case", cases(clips=False, errors=False))
def test_picture_matches_its_twin(case):
    picture = read_image(INPUTS / case["file"])
    assert_matches(picture, read_image(INPUTS / case["same_as"]), case["exact"])


@pytest.mark.parametrize("reader", ["auto", "pyav"])
@pytest.mark.parametrize("case", cases(clips=True, errors=False))
def test_clip_matches_its_twin(case, reader):
    clip, twin = read(INPUTS / case["file"], reader), read(INPUTS / case["same_as"], reader)
    assert len(clip.frames) == 32
    assert_matches(clip.frames, twin.frames, case["exact"])


@pytest.mark.parametrize("case", cases(clips=False, errors=True))
def test_bad_picture_is_named(case):
    with pytest.raises(RecordError, match=case["error"]) as caught:
        read_image(INPUTS / case["file"])
    assert case["file"] in caught.value.message
    assert case["file"] not in caught.value.cause


@pytest.mark.parametrize("reader", ["auto", "pyav", "decord"])
@pytest.mark.parametrize("case", cases(clips=True, errors=True))
def test_bad_clip_is_named(case, reader):
    with pytest.raises(RecordError, match=case["error"]) as caught:
        read(INPUTS / case["file"], reader)
    assert case["file"] in caught.value.message
    assert case["file"] not in caught.value.cause
