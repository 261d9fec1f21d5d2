"""How busy the device stays when it is fed from a folder of JPEGs."""

import tempfile
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from lown_cli.bench import hardware
from lown_cli.demo.tokenizer import build_tokenizer
from lown_cli.engine.engine import Engine
from lown_cli.errors import LownError
from lown_cli.inputs.collection import Collection
from lown_cli.models.prompt import Vocabulary
from lown_cli.results.result import device_seconds, error_of, is_answer
from lown_cli.runtime.local import LocalBackend
from lown_cli.runtime.ordering import in_order
from lown_cli.runtime.work import work_for
from lown_cli.settings.resolve import resolve
from lown_cli.settings.settings import Settings

SIZES = ((1600, 1200), (640, 480), (4032, 3024), (800, 1200))


def busy_share(engine: Engine, count: int) -> float:
    """With two-token answers, which leave the least time to decode the next photo."""
    config, rng = engine.network.config, np.random.default_rng(0)
    settings = resolve(Settings("bench", "", ""), config, {"length": 2}, captioning=True)
    backend = LocalBackend(engine, Vocabulary(build_tokenizer(), config.family))
    with tempfile.TemporaryDirectory() as name, closing(backend):
        for number in range(count):
            blobs = Image.fromarray(rng.integers(0, 256, (300, 400, 3), np.uint8))
            blobs.resize(SIZES[number % len(SIZES)]).save(f"{name}/{number:05}.jpg", quality=90)
        work = work_for(Collection([Path(name)]).records(), settings, config)

        def model_seconds() -> float:
            total = 0.0
            for outcome in in_order(work, lambda: backend, threading.Event()):
                if not is_answer(result := outcome.result):
                    raise LownError(error_of(result))
                total += device_seconds(result)
            return total

        return hardware.busy_share(model_seconds, engine.network.device)
