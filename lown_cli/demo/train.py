"""Trains the demo model on the CPU: python -m lown_cli.demo.train FOLDER"""

import json
import math
from pathlib import Path
from random import Random

import click
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor

from lown_cli.demo.batches import Batch, Batches
from lown_cli.demo.tokenizer import build_tokenizer
from lown_cli.models.config import read_config
from lown_cli.models.hub import INDEX
from lown_cli.models.network import Network
from lown_cli.models.prompt import Vocabulary
from lown_cli.models.vision import TowerSize

CONFIG = {
    "architectures": ["LlavaLLaDAModelLM"],
    "model_type": "llava_llada",
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "rope_theta": 10000.0,
    "rms_norm_eps": 1e-5,
    "torch_dtype": "float16",
    "image_aspect_ratio": "anyres_max_4",
    "image_grid_pinpoints": [[108, 108]],
    "tokenizer_model_max_length": 16384,
    "lown": {
        "tower_heads": 2,
        "answer_length": 16,
        "notice": "The demo model knows only its own bar charts and moving shapes. "
        "Its answers about anything else mean nothing.",
    },
}
TOWER = TowerSize(width=64, mlp_width=128, layers=1, patch=12)
LEARNING_RATE = 1.5e-3


def loss_on(network: Network, batch: Batch) -> Tensor:
    backbone, count = network.backbone, len(batch.tokens)
    text = backbone.embedding(batch.tokens)
    rows = text
    if batch.pixels is not None:
        vision = network.vision
        features = vision.projector(vision.tower(batch.pixels.flatten(0, 1)))
        # The layout treats channels alike, so the whole batch rides through it as channels.
        features = features.unflatten(0, (count, -1)).permute(1, 2, 0, 3).flatten(2)
        features = features.expand(len(batch.picture.pixels), -1, -1)
        visual = vision.layout.arrange(batch.picture, features, vision.newline.repeat(count))
        visual = visual[batch.kept_rows].unflatten(1, (count, -1)).transpose(0, 1)
        rows = torch.cat([visual.to(text.dtype), text], dim=1)
    length = batch.targets.shape[1]

    def attend(layer: int, *qkv: Tensor) -> Tensor:
        q, k, v = (part.unflatten(0, (count, -1)).transpose(1, 2) for part in qkv)
        if layer == network.config.layers - 1:
            q = q[:, :, -length:]
        scores = q @ k.mT / math.sqrt(q.shape[-1]) + batch.key_bias[:, None, None].to(q.dtype)
        return (scores.softmax(-1) @ v).transpose(1, 2).flatten(2).flatten(0, 1)

    outputs = torch.arange(rows.shape[0] * rows.shape[1]).view(count, -1)[:, -length:].flatten()
    hidden = backbone(rows.flatten(0, 1), batch.positions.flatten(), attend, outputs)
    losses = F.cross_entropy(backbone.head(hidden), batch.targets.flatten(), reduction="none")
    return (losses * batch.weights.flatten()).sum() / batch.weights.sum()


def smooth_positions(tile: int) -> Tensor:
    """Waves across the picture, so that nearby patches start with similar embeddings."""
    line = torch.linspace(-1, 1, tile // TOWER.patch)
    places = torch.cartesian_prod(line, line)
    return torch.sin(
        1.5 * places @ torch.randn(2, TOWER.width) + math.tau * torch.rand(TOWER.width)
    )


def save(network: Network, tokenizer: Tokenizer, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shard = "model-00001-of-00001.safetensors"
    tensors = {name: tensor.half().contiguous() for name, tensor in network.stored_tensors()}
    save_file(tensors, folder / shard, metadata={"format": "pt"})
    index = {
        "metadata": {"total_size": sum(tensor.nbytes for tensor in tensors.values())},
        "weight_map": dict.fromkeys(tensors, shard),
    }
    config = CONFIG | {"vocab_size": tokenizer.get_vocab_size()}
    for name, content in ((INDEX, index), ("config.json", config)):
        (folder / name).write_text(json.dumps(content, indent=1) + "\n")
    tokenizer.save(str(folder / "tokenizer.json"))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--steps", default=6000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def train(folder: Path, steps: int, seed: int) -> None:
    """Train the demo model and write its checkpoint to FOLDER."""
    torch.set_num_threads(1)  # The order of sums, and so the weights, depend on it.
    torch.manual_seed(seed)
    config, tokenizer = read_config(CONFIG, "demo"), build_tokenizer()
    network = Network(config, TOWER, tokenizer.get_vocab_size(), tokenizer.get_vocab_size())
    torch.nn.init.normal_(network.backbone.embedding.weight, std=0.3)
    network.vision.embeddings.position_embedding.weight.data = smooth_positions(config.tile)
    batches = Batches(network.vision.layout, Vocabulary(tokenizer, config.family), Random(seed))
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), fused=True)
    recent: dict[str, list[float]] = {}
    for step in range(steps):
        rate = LEARNING_RATE * min((step + 1) / 200, 1, (steps - step) / (0.4 * steps))
        optimiser.param_groups[0]["lr"] = rate
        batch = batches.draw(progress=step / steps)
        with torch.autocast("cpu", torch.bfloat16):
            loss = loss_on(network, batch)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        kind = "text" if batch.pixels is None else batch.picture.kind
        recent.setdefault(kind, []).append(loss.item())
        if (step + 1) % 250 == 0:
            means = {kind: round(sum(all) / len(all), 4) for kind, all in sorted(recent.items())}
            click.echo(f"step {step + 1}: {means}", err=True)
            recent.clear()
            save(network, tokenizer, folder)
    save(network, tokenizer, folder)


if __name__ == "__main__":
    train()
