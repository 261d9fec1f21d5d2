"""A model of the real size with random weights, and items for it."""

import numpy as np
import torch
from PIL import Image

from lown_cli.bench.workloads import Workload
from lown_cli.engine.caches import CACHES
from lown_cli.engine.job import Job
from lown_cli.models import views
from lown_cli.models.config import Config
from lown_cli.models.lavida import LAVIDA
from lown_cli.models.llada_v import LLADA_V
from lown_cli.models.network import Network
from lown_cli.models.placement import check_weights_fit
from lown_cli.models.vision import TowerSize

LAYERS, TOWER_LAYERS, TILE = 32, 26, 384
ROWS_BEFORE_PICTURE = 47


def plan_real_size(family: str, layers: int) -> Network:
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
    vocabulary = 126464 if is_lavida else 126349
    with torch.device("meta"):
        return Network(config, tower, vocabulary, vocabulary)


def random_network(family: str, layers: int, device: torch.device, dtype: str) -> Network:
    network = plan_real_size(family, layers)
    count = sum(parameter.numel() for parameter in network.parameters())
    check_weights_fit(f"a model of {layers} layers", count, device, dtype)
    network.allocate(device, getattr(torch, dtype))
    # Not zeros, which draw less power and so run faster. One long draw is reused, to save time.
    noise = torch.randn(2**24, device=device, generator=torch.Generator(device).manual_seed(0))
    for name, parameter in network.named_parameters():
        for chunk in parameter.view(-1).split(len(noise)):
            chunk.copy_(noise[: len(chunk)] * 0.02 + ("norm" in name and "bias" not in name))
    return network


def make_job(workload: Workload, media: tuple[int, int] | int, config: Config, seed: int) -> Job:
    """Each seed has its own pixels, so that no item is spared its tower run."""
    rng = np.random.default_rng(seed)
    if isinstance(media, int):
        picture = views.clip(list(rng.integers(0, 256, (media, TILE, TILE, 3), np.uint8)))
    else:
        pixels = rng.integers(0, 256, (media[1], media[0], 3), np.uint8)
        picture = views.still(Image.fromarray(pixels), config, alone=True)
    text = rng.integers(0, 100_000, workload.text_rows).tolist()
    prompt = [text[:ROWS_BEFORE_PICTURE], text[ROWS_BEFORE_PICTURE:]]
    return Job(prompt, [picture], workload.replay(), workload.length, CACHES[workload.cache]())
