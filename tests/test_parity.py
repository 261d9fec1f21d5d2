"""Our results against those that the authors' code gave on the same tiny checkpoints."""

from dataclasses import replace
from functools import cache

import pytest
import torch

from lown_cli.decoding.passes import Pass
from lown_cli.engine.engine import Engine
from lown_cli.engine.job import Job
from lown_cli.engine.tuning import Tuning
from lown_cli.media.source import Source
from lown_cli.media.video.sampling import Sampling
from lown_cli.models.loader import load_network
from lown_cli.models.prompt import Vocabulary
from lown_cli.runtime.media_worker import MediaOrder, decode
from tests.support import FAMILIES, PARITY, cases, parse_jsonl

METHODS = {
    "baseline": {"decoder": "baseline"},
    "lown": {"decoder": "lown"},
    "baseline_prefix_cache": {"decoder": "baseline", "cache": "prefix"},
}
RECORDED = [
    (family, method)
    for family in FAMILIES
    for method in METHODS
    if method in cases(family)[0]["expect"]
]


def check_recorded(model, family, method):
    chosen = [case for case in cases(family) if method in case["expect"]]
    results = model.answer(chosen, media_root=PARITY / family, trace=True, **METHODS[method])
    for case, result in zip(chosen, results, strict=True):
        expected = {"text_only_passes": 0} | case["expect"][method]
        expected["token_ids"] = expected.pop("tokens")
        expected["visual_tokens"] = case["expect"]["visual_tokens"]
        assert {key: result.get(key) for key in expected} == expected, case["id"]
        if family == "lavida":
            has_stopped = 126348 in expected["token_ids"]
        else:
            has_stopped = len(expected["token_ids"]) < case["lown"]["length"]
        assert result["finish"] == ("stop" if has_stopped else "length")


@pytest.mark.parametrize("batch_size", [1, 16], ids=["alone", "packed"])
@pytest.mark.parametrize(("family", "method"), RECORDED)
def test_tokens_passes_and_traces_are_the_authors(
    model_of, monkeypatch, family, method, batch_size
):
    # As large as on a GPU, so that several FULL passes share a round.
    monkeypatch.setattr("lown_cli.engine.scheduler.ROW_BUDGET", {"cpu": 16384})
    check_recorded(model_of(family, batch_size=batch_size), family, method)


def test_compiled_blocks_give_the_authors_tokens(model_of):
    check_recorded(model_of("lavida", compile=True), "lavida", "lown")


def test_the_command_gives_the_authors_answers(lown, checkpoint_of):
    pack = PARITY / "lavida" / "cases.jsonl"
    outcome = lown("answer", pack, "--model", checkpoint_of("lavida"), "--device", "cpu")
    answers = [result["answer"] for result in parse_jsonl(outcome.stdout)]
    assert answers == [case["expect"]["lown"]["answer"] for case in cases("lavida")]


@cache
def parts_of(model):
    checkpoint = model.checkpoint
    tokenizer = checkpoint.files.require("tokenizer.json")
    network = load_network(checkpoint, torch.device("cpu"), "float32")
    return network, Vocabulary.from_file(tokenizer, checkpoint.config.family)


@pytest.mark.parametrize(
    ("family", "case"),
    [pytest.param(family, case, id=case["id"]) for family in FAMILIES for case in cases(family)],
)
def test_every_stage_before_decoding(model_of, family, case):
    model, expect, length = model_of(family), case["expect"], case["lown"]["length"]
    network, vocabulary = parts_of(model)
    names = case.get("image", [])
    images = [PARITY / family / name for name in ([names] if isinstance(names, str) else names)]
    video = PARITY / family / case["video"] if "video" in case else None
    frames = case["lown"].get("frames", 32)
    sources = list(map(Source, [video] if video else images))
    loaded = decode(MediaOrder(network.config, sources, video and Sampling(frames, None, "pyav")))
    assert loaded.details.get("frames") == expect.get("frame_indices")

    prompt = vocabulary.prompt(case["question"], len(loaded.pictures))
    assert [token for piece in prompt for token in (-200, *piece)][1:] == expect["prompt_ids"]

    means, rows, vision = [], [], network.vision
    for picture in loaded.pictures:
        means += [view.mean() / 127.5 - 1 for view in picture.pixels]
        features = vision.projector(vision.tower(torch.from_numpy(picture.pixels)))
        rows.append(vision.layout.arrange(picture, features, vision.newline))
        assert len(rows[-1]) == vision.layout.count_rows(picture)
    assert means == pytest.approx(expect["tile_means"], abs=1e-5)
    probe = expect["visual_probe"]
    torch.testing.assert_close(
        torch.cat(rows)[probe["rows"], :4], torch.tensor(probe["values"]), atol=1e-4, rtol=0
    )

    first = {}

    def first_passes():
        full = Pass(True, (vocabulary.mask,) * length, tuple(range(length)), 0, 0)
        first["first_full"], first["first_text_only"] = yield full, replace(full, full=False)

    engine = Engine(network, vocabulary.suppressed, Tuning())
    engine.add(Job(prompt, loaded.pictures, first_passes(), length))
    engine.step()
    assert len(first) == 2
    for name, prediction in first.items():
        assert list(prediction.tokens.values()) == expect[name]["tokens"]
        assert list(prediction.confidence.values()) == pytest.approx(
            expect[name]["confidence"], abs=2e-4
        )
