from PIL import Image

from lown_cli.demo.pictures import COLOURS
from lown_cli.demo.samples import write_samples
from tests.support import SAMPLES, read_jsonl


def test_the_bundled_samples_are_what_the_command_writes(lown, tmp_path):
    lown("samples", tmp_path)
    for name in ("charts.jsonl", "clips.jsonl", "choices.jsonl"):
        assert read_jsonl(tmp_path / name) == read_jsonl(SAMPLES / name)


def test_a_question_with_several_answers_lists_every_pair_of_its_bars(tmp_path):
    write_samples(tmp_path, charts=60, clips=0, seed=3)
    records = read_jsonl(tmp_path / "charts.jsonl")
    open_ended = [record for record in records if isinstance(record["reference"], list)]
    assert len(open_ended) == 5
    for record in open_ended:
        with Image.open(tmp_path / record["image"]) as image:
            painted = {colour for _, colour in image.getcolors()}
        bars = [name for name, colour in COLOURS.items() if colour in painted]
        pairs = [f"{one} and {other}" for one in bars for other in bars if one != other]
        assert sorted(record["reference"]) == sorted(pairs)
