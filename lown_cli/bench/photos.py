"""How busy the device stays when it is fed from a folder of JPEGs."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from lown_cli.demo.tokenizer import build_tokenizer
from lown_cli.engine.engine import Engine
from lown_cli.errors import LownError
from lown_cli.inputs.folders import caption_entries
from lown_cli.inputs.tasks import make_task
from lown_cli.models.prompt import Vocabulary
from lown_cli.results.result import device_seconds
from lown_cli.runtime.local import LocalBackend
from lown_cli.runtime.ordering import in_order
from lown_cli.settings.resolve import resolve
from lown_cli.settings.settings import Settings

SIZES = ((1600, 1200), (640, 480), (4032, 3024), (800, 1200))


def busy_share(engine: Engine, count: int) -> float:
    """With two-token answers, which leave the least time to decode the next photo."""
    config, rng = engine.network.config, np.random.default_rng(0)
    settings = resolve(Settings("bench", "", ""), config, {"length": 2})
    backend = LocalBackend(engine, Vocabulary(build_tokenizer(), config.family))
    with tempfile.TemporaryDirectory() as name, closing(backend):
        for number in range(count):
            blobs = Image.fromarray(rng.integers(0, 256, (300, 400, 3), np.uint8))
            blobs.resize(SIZES[number % len(SIZES)]).save(f"{name}/{number:05}.jpg", quality=90)
        entries = caption_entries([Path(name)], None, has_question=False)
        tasks = (make_task(entry, settings, config, Path(), trace=False) for entry in entries)
        began, busy = time.perf_counter(), 0.0
        for result in in_order(tasks, lambda: backend):
            if "error" in result:
                raise LownError(result["error"])
            busy += device_seconds(result)
        return busy / (time.perf_counter() - began)
