"""The Python API in a program that changes, drops and closes things."""

import gc
import itertools
import subprocess
import sys
import threading
import time
import weakref

import psutil
import pytest
from PIL import Image

from lown_cli import LownError, Model
from lown_cli.runtime.media_pool import MediaPool
from tests.support import ROOT, charts, has_ended, wait_until


def children():
    return {child for child in psutil.Process().children() if not has_ended(child)}


def test_one_dict_may_be_updated_and_yielded_again_and_results_share_nothing(demo):
    def records():
        one = {"notes": []}
        for record in charts(6):
            one.update(record)
            one["notes"][:] = [record["id"]]
            yield one

    results = list(demo.answer(records(), stop="zz"))
    assert [result["input"] for result in results] == [
        each | {"notes": [each["id"]]} for each in charts(6)
    ]
    assert [result["id"] for result in results] == [each["id"] for each in charts(6)]
    results[0]["settings"]["stop"].append("mine")
    assert results[1]["settings"]["stop"] == ["zz"]


def test_closing_a_generator_takes_its_items_out_of_the_engine(demo):
    records = charts(40)
    results = demo.answer(
        records[:1] + [each | {"lown": {"length": 64}} for each in records], decoder="baseline"
    )
    next(results)
    engine = demo._backend._engine
    assert not engine.is_idle
    results.close()
    assert engine.is_idle


@pytest.mark.parametrize("read_first", [0, 1])
def test_reading_on_after_close_is_an_error_and_leaves_no_worker(read_first):
    before, model = children(), Model("demo")
    results = model.answer(itertools.cycle(charts(3)))
    list(itertools.islice(results, read_first))
    model.close()
    for use in (lambda: next(results), model.load, lambda: model.answer([])):
        with pytest.raises(LownError, match="closed"):
            use()
    assert children() <= before


def test_closing_from_another_thread_wakes_a_reader_that_waits_for_records():
    model, never = Model("demo"), threading.Event()
    results = model.answer(itertools.chain(charts(1), iter(never.wait, True)))
    next(results)
    threading.Timer(0.05, model.close).start()
    with pytest.raises(LownError, match="closed"):
        next(results)
    never.set()


def test_a_dropped_model_ends_its_workers_and_frees_its_weights():
    before, model = children(), Model("demo").load()
    results, network = model.answer(charts(200)), weakref.ref(model._backend._engine.network)
    del model
    assert "answer" in next(results)
    del results
    gc.collect()
    wait_until(lambda: children() <= before and network() is None, 10)


@pytest.mark.parametrize("where", ["_order", "_forget"])
def test_an_unexpected_error_in_a_media_thread_hangs_nothing(demo, monkeypatch, where):
    monkeypatch.setattr(MediaPool, where, lambda *_: 1 / 0)
    results = list(demo.answer(each | {"image": Image.open(each["image"])} for each in charts(3)))
    assert all("answer" in result or "ZeroDivisionError" in result["error"] for result in results)
    assert len(results) == 3


def test_an_image_that_cannot_be_sent_to_a_worker_fails_alone(demo):
    image = Image.new("RGB", (8, 8))
    image.info["unpicklable"] = threading.Lock()
    failed, answered = demo.answer([charts(1)[0] | {"image": image}, *charts(1)])
    assert ("error" in failed, "answer" in answered) == (True, True)


def test_pictures_in_memory_are_read_only_a_little_ahead(demo, monkeypatch):
    monkeypatch.setattr("lown_cli.runtime.ordering.MOST_BYTES_WAITING", 10 * 8 * 200**2)
    taken = itertools.count()
    results = demo.answer({"image": Image.new("RGB", (200, 200)), "question": "?"} for _ in taken)
    next(results)
    time.sleep(0.3)
    assert next(taken) <= 12
    results.close()


def test_the_api_leaves_the_programs_malloc_alone():
    program = (
        "import lown_cli.models.cpu as cpu; cpu.keep_freed_memory = None; "
        "from lown_cli import Model; Model('demo').load()"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)


def test_keywords_may_be_typed_as_text():
    with Model("demo", batch_size="4", workers=1.0) as model:
        assert len(list(model.answer(charts(5), limit="3"))) == 3
    with pytest.raises(LownError, match="Did you mean 'batch_size'"):
        Model("demo", batchsize=4)
