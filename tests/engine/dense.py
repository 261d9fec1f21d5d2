"""A plain, unpacked forward with whole attention matrices, to check the engine against."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from lown_cli.engine.job import Job
from lown_cli.models import views


def noise_picture(config, seed=0, size=(97, 61)):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    return views.still(Image.fromarray(pixels), config, alone=True)


def visual_rows(network, picture):
    vision = network.vision
    features = vision.projector(vision.tower(torch.from_numpy(picture.pixels)))
    return vision.layout.arrange(picture, features, vision.newline)


def forward(network, rows, positions=None, frozen=None):
    """Returns logits, each layer's attention, and each layer's keys and values.

    `frozen` gives keys and values to use in place of those of the first rows.
    """
    config, backbone = network.config, network.backbone
    head_width = config.width // config.heads
    positions = torch.arange(len(rows)) if positions is None else torch.tensor(positions)
    angles = positions[:, None] / config.rope_theta ** (torch.arange(0, head_width, 2) / head_width)
    turn = torch.polar(torch.ones_like(angles), angles)

    def rotate(heads):
        turned = torch.complex(*heads.chunk(2, -1)) * turn
        return torch.cat([turned.real, turned.imag], -1)

    attentions, stores = [], []
    for layer, block in enumerate(backbone.blocks):
        q, k, v = (
            (block.attention_norm(rows) @ weight.T)
            .view(len(rows), config.heads, -1)
            .transpose(0, 1)
            for weight in block.qkv.weight.chunk(3)
        )
        q, k = rotate(q), rotate(k)
        if frozen:
            count = frozen[layer][0].shape[1]
            k[:, :count], v[:, :count] = frozen[layer]
        stores.append((k, v))
        attentions.append(torch.softmax(q @ k.mT / math.sqrt(head_width), -1))
        rows = rows + block.out((attentions[-1] @ v).transpose(0, 1).flatten(1))
        gate, up = (block.mlp_norm(rows) @ weight.T for weight in block.gate_up.weight.chunk(2))
        rows = rows + block.down(F.silu(gate) * up)
    return backbone.norm(rows), attentions, stores


def run_passes(engine, settings, prompt, pictures, requests):
    """Runs the passes one round each. Returns their predictions, and the item's account."""
    seen = []

    def decoder():
        for request in requests:
            seen.extend((yield (request,)))

    methods = settings.cache, settings.prune, settings.max_looks
    engine.add(Job(prompt, pictures, decoder(), settings.length, *methods))
    while not (finished := engine.step()):
        pass
    assert finished[0].error is None
    return seen, finished[0].account
