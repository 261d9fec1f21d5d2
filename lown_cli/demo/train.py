"""Trains the demo model on the CPU: python -m lown_cli.demo.train FOLDER"""

import json
import math
import re
from pathlib import Path
from random import Random

import click
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor

from lown_cli.demo.batches import Batches
from lown_cli.demo.loss import Loss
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
    "num_hidden_layers": 4,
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


def _optimisers(model: torch.nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the matrices inside the network, and AdamW for all that it is not meant for."""
    inner: list[Tensor] = []
    others: list[Tensor] = []
    for name, parameter in model.named_parameters():
        is_inner = parameter.ndim == 2 and not re.search("embedding|head|probe", name)
        (inner if is_inner else others).append(parameter)
    return [
        torch.optim.Muon(inner, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, betas=(0.9, 0.98), fused=True),
    ]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--steps", default=9000, show_default=True)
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
    loss_on = Loss(network)
    optimisers = _optimisers(loss_on)
    recent: dict[str, list[float]] = {}
    for step in range(steps):
        batch = batches.draw(progress=step / steps)
        with torch.autocast("cpu", torch.bfloat16):
            losses = loss_on(batch)
        loss_on.zero_grad()
        torch.stack([*losses.values()]).sum().backward()
        torch.nn.utils.clip_grad_norm_(loss_on.parameters(), 1.0)
        rate = LEARNING_RATE * min((step + 1) / 100, 1, (steps - step) / (0.6 * steps))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        kind = "text" if batch.pixels is None else batch.picture.kind
        for name, loss in losses.items():
            recent.setdefault(f"{kind} {name}", []).append(loss.item())
        if (step + 1) % 250 == 0:
            means = {kind: round(sum(all) / len(all), 4) for kind, all in sorted(recent.items())}
            click.echo(f"step {step + 1}: {means}", err=True)
            recent.clear()
            save(network, tokenizer, folder)
    save(network, tokenizer, folder)


if __name__ == "__main__":
    train()
