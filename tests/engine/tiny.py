"""A random network so small that a property test can run hundreds of items through it."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from hypothesis import strategies as st
from PIL import Image

from lown_cli.decoding.rules import RULES
from lown_cli.decoding.slots import Slots
from lown_cli.engine.caches import CACHES
from lown_cli.engine.job import Job
from lown_cli.engine.pruning import PRUNERS
from lown_cli.models import views
from lown_cli.models.checkpoint import open_checkpoint
from lown_cli.models.network import Network
from lown_cli.models.vision import TowerSize
from lown_cli.options import build

MASK = 0


@cache
def network():
    pinpoints = (8, 8), (16, 8), (8, 16)
    demo = open_checkpoint("demo").config
    config = replace(demo, width=16, mlp_width=16, layers=2, heads=2, pinpoints=pinpoints)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        built = Network(replace(config, tower_heads=1), TowerSize(4, 4, 1, 2), 12, 12)
    built.backbone.head.weight.data *= 8
    # In float64, so that packing cannot change a token.
    return built.requires_grad_(False).eval().double()


# Everything about one item. A True in `given` is a slot that holds a form's own text.
CASES = st.fixed_dictionaries(
    {
        "rule": st.sampled_from(list(RULES.values())),
        "cache": st.sampled_from(list(CACHES.values())),
        "pruner": st.sampled_from([None, *PRUNERS.values()]),
        "refresh": st.integers(1, 4),
        "keep": st.sampled_from([0.01, 0.5, 1]),
        "max_looks": st.none() | st.integers(1, 4),
        "given": st.lists(st.sampled_from([False, False, True]), max_size=7),
        "block_length": st.none() | st.integers(2, 4),
        "steps": st.integers(1, 8),
        "sizes": st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), max_size=2),
        "seed": st.integers(0, 99),
    }
)


def new_job(case):
    rng, config = np.random.default_rng(case["seed"]), network().config
    draft = [MASK, *(3 if is_given else MASK for is_given in case["given"])]
    steps = min(case["steps"], draft.count(MASK))
    slots = Slots(MASK, lambda _: False, draft, steps=steps, block_length=case["block_length"])
    images = [Image.fromarray(rng.integers(0, 256, (*size, 3), np.uint8)) for size in case["sizes"]]
    pictures = [views.still(image, config, alone=len(images) == 1) for image in images]
    prompt = [rng.integers(1, 12, rng.integers(1, 5)).tolist() for _ in range(len(pictures) + 1)]
    cache, pruner = (case[kind] and build(case[kind], case) for kind in ("cache", "pruner"))
    decoder = case["rule"]().decode(slots)
    return Job(prompt, pictures, decoder, len(draft), cache, pruner, case["max_looks"]), slots
