"""Whatever a record or a file holds, reading it gives tasks or clear errors."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lown_cli.errors import RecordError
from lown_cli.inputs.collection import Collection
from lown_cli.inputs.embedded import is_encoded
from lown_cli.inputs.record import Record
from lown_cli.inputs.tasks import make_tasks
from lown_cli.results.lines import from_line, to_line
from lown_cli.results.result import failed
from lown_cli.settings.catalog import RECORD_OPTIONS
from tests.support import DATA, SAMPLES

KEYS = st.sampled_from(
    [
        *("id", "image", "images", "video", "file_name", "question", "messages", "conversations"),
        *("lown", "role", "content", "from", "value", "type", "text", "image_url", "url", "bytes"),
        *("path", *RECORD_OPTIONS),
    ]
)
WORDS = st.sampled_from(
    [
        *("user", "assistant", "system", "text", "image", "image_url", "video", "short", ""),
        *(
            "charts/chart-01.png",
            "clips/clip-01.mp4",
            "charts",
            "<image>",
            "[[a:2]]",
            "['a']",
            "[{}]",
        ),
        *("data:image/png;base64,A", "a\nb\nc\n" * 9, "\ud83d", "\0", "~/", '{"length": 2}'),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 40) | st.floats() | WORDS | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
TURN = st.fixed_dictionaries({"role": WORDS | st.just("user"), "content": VALUES})
OPTIONS = st.sampled_from(
    [
        {},
        {"prompt": "a {text:03} {value.0}"},
        {"choice": "{value}", "id": "{path}"},
        {"video": "{url}"},
    ]
)


def check(tasks):
    for task in tasks:
        assert task.error or (task.sources and task.turns)
        line = to_line(failed(task, task.error or RecordError("none")).result)
        assert from_line(line, "")["error"].startswith(task.origin)


@settings(max_examples=300)
@given(
    sound=st.sampled_from(
        [{}, {"image": "charts/chart-01.png"}, {"image": "charts/chart-01.png", "question": "?"}]
    ),
    fields=st.dictionaries(KEYS, VALUES, max_size=3)
    | st.fixed_dictionaries({"messages": st.lists(TURN, max_size=3)})
    | st.fixed_dictionaries(
        {"lown": st.dictionaries(st.sampled_from(RECORD_OPTIONS), VALUES, max_size=2)}
    ),
    options=OPTIONS,
)
def test_any_record(model_of, sound, fields, options):
    demo, record = model_of("demo"), Record(1, sound | fields, "Record 1")
    check(make_tasks(record, demo.settings(options), demo.checkpoint.config, SAMPLES))


@pytest.mark.parametrize(
    "name",
    [
        "vlmevalkit.tsv",
        "imagefolder-csv/train/metadata.csv",
        "docvqa/val_v1.0.json",
        "openai-batch.jsonl",
        "hf-parquet/data/train-00000-of-00001.parquet",
        "img2dataset-parquet/00000.parquet",
        "img2dataset-webdataset/00000.tar",
    ],
)
def test_any_damage_to_a_file(demo, tmp_path, name):
    original, rng, asked = DATA / "formats" / name, Random(0), demo.settings({"question": "?"})
    for _ in range(60):
        content = bytearray(original.read_bytes())
        for _ in range(rng.randint(1, 3)):
            place = rng.choice(
                [rng.randrange(len(content)), rng.randrange(100), -1 - rng.randrange(150)]
            )
            content[place] = rng.choice([rng.randrange(256), *b'\0"\n\r,'])
        (path := tmp_path / original.name).write_bytes(content[: rng.choice([None, None, place])])
        collection = Collection([path])
        assert collection.estimate() >= 0
        for record in collection.records():
            check(make_tasks(record, asked, demo.checkpoint.config, tmp_path))


def test_a_path_that_is_also_valid_base64_is_a_path():
    assert not is_encoded("/workspace/frames/clip-0000000001/part_1")
