"""A model of the real size with random weights, and items for it."""

import re
from random import Random

import numpy as np
import torch
from PIL import Image

from lown_cli.bench.workloads import Workload
from lown_cli.engine import start
from lown_cli.engine.caches import CACHES
from lown_cli.engine.job import Job
from lown_cli.engine.tuning import Tuning
from lown_cli.models import views
from lown_cli.models.config import Config
from lown_cli.models.lavida import LAVIDA
from lown_cli.models.llada_v import LLADA_V
from lown_cli.models.network import Fill, Network
from lown_cli.models.vision import TowerSize

LAYERS, TOWER_LAYERS, TILE = 32, 26, 384
ROWS_BEFORE_PICTURE = 47
_DRAW = 2**22


def plan_real_size(family: str, layers: int, vocabulary: int | None = None) -> Network:
    """On the meta device. The tower is cut in proportion to the backbone."""
    is_lavida = family == "lavida"
    grids = [(across, down) for across in range(1, 7) for down in range(1, 7)]
    if is_lavida:
        grids = [(1, 2), (2, 1), (2, 2), (3, 1), (1, 3)]
    config = Config(
        family=LAVIDA if is_lavida else LLADA_V,
        width=4096,
        mlp_width=12288,
        layers=layers,
        heads=32,
        rope_theta=500000.0,
        norm_eps=1e-5,
        dtype="float16",
        pinpoints=tuple((across * TILE, down * TILE) for across, down in grids),
        tile_budget=None if is_lavida else 4,
        pooling="bilinear",
        sequence_limit=LLADA_V.sequence_limit,
    )
    tower = TowerSize(1152, 4304, max(1, round(layers * TOWER_LAYERS / LAYERS)), 14)
    vocabulary = vocabulary or (126464 if is_lavida else 126349)
    with torch.device("meta"):
        return Network(config, tower, vocabulary, vocabulary)


def random_network(
    family: str,
    layers: int,
    device: torch.device,
    dtype: str,
    tuning: Tuning | None,
    vocabulary: int | None = None,
) -> Network:
    """With no `tuning` its layers are plain. Its weights are the same at every call."""
    network = plan_real_size(family, layers, vocabulary)
    name, count = f"a model of {layers} layers", count_parameters(network)
    start.check_fits(name, network.config, count, device, dtype, tuning or Tuning())
    fill = random_fill(device)
    if tuning:
        start.load(network, fill, device, dtype, tuning)
    else:
        network.materialise(fill, device, getattr(torch, dtype))
    return network


def count_parameters(network: Network) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def random_fill(device: torch.device) -> Fill:
    """Not zeros, which draw less power and so run faster. One long draw is reused, to save time."""
    generator = torch.Generator(device).manual_seed(0)
    noise = 0.02 * torch.randn(2 * _DRAW, device=device, generator=generator)

    def fill(name: str, tensor: torch.Tensor) -> None:
        rng = Random(name)
        for chunk in tensor.view(-1).split(_DRAW):
            chunk.copy_(noise[rng.randrange(_DRAW) :][: len(chunk)])
        if re.search(r"(norm\d?|ln_f)\.weight$", name):
            tensor += 1

    return fill


def make_job(workload: Workload, network: Network, seed: int) -> Job:
    """Each seed has its own pixels, so that no item is spared its tower run."""
    rng, media = np.random.default_rng(seed), workload.media
    if isinstance(media, int):
        picture = views.clip(list(rng.integers(0, 256, (media, TILE, TILE, 3), np.uint8)))
    else:
        image = Image.fromarray(rng.integers(0, 256, (media[1], media[0], 3), np.uint8))
        picture = views.still(image, network.config, alone=True, max_tiles=workload.max_tiles)
    text = rng.integers(0, network.backbone.vocabulary, workload.text_rows).tolist()
    prompt = [text[:ROWS_BEFORE_PICTURE], text[ROWS_BEFORE_PICTURE:]]
    cache, max_looks = CACHES[workload.cache](), workload.max_looks
    return Job(prompt, [picture], workload.replay(), workload.length, cache, max_looks=max_looks)
