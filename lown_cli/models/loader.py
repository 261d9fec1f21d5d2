"""Loads safetensors shards one tensor at a time, so that memory never holds a second copy."""

import re
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open

from lown_cli.errors import LownError
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.config import Config
from lown_cli.models.network import TOWER, Network
from lown_cli.models.vision import TowerSize

UNUSED = re.compile(r"\.post_layernorm\.|\.inv_freq$|\.position_ids$")


class Shards:
    """The headers of a checkpoint's shards."""

    def __init__(self, paths: list[Path]) -> None:
        self.shapes: dict[str, list[int]] = {}
        self._places: dict[str, tuple[Path, str]] = {}
        for path in paths:
            try:
                self._read_header(path)
            except (SafetensorError, OSError) as error:
                raise LownError(
                    f"The shard {path} is damaged or incomplete ({error}). Fetch it again."
                ) from error

    def _read_header(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                # Newer transformers releases save the tower without "vision_model.".
                name = re.sub(r"^model(\.vision_tower){2}\.(vision_model\.)?", TOWER, key)
                header = file.get_slice(key)
                if header.get_dtype() not in ("F32", "F16", "BF16") and not UNUSED.search(name):
                    raise LownError(f"{name} is stored as {header.get_dtype()}: not supported.")
                self.shapes[name] = header.get_shape()
                self._places[name] = path, key

    def shape(self, name: str) -> list[int]:
        if name not in self.shapes:
            raise LownError(f"The checkpoint is missing the tensor {name}.")
        return self.shapes[name]

    def copy(self, name: str, target: torch.Tensor) -> None:
        # Opened anew each time, since a mapping that stayed open would keep its pages resident.
        path, key = self._places[name]
        with safe_open(path, "pt") as file:
            target.copy_(file.get_tensor(key))


def load_network(checkpoint: Checkpoint, device: torch.device, dtype: str) -> Network:
    """With plain layers. `engine.start` loads the faster forms that an engine runs."""
    shards = Shards(checkpoint.fetch_shards())
    network = plan_network(checkpoint.config, shards)
    network.materialise(shards.copy, device, getattr(torch, dtype))
    return network


def plan_network(config: Config, shards: Shards) -> Network:
    """A network on the meta device, once its tensors are shown to be exactly the stored ones."""
    embedding, head = (
        shards.shape(config.family.tensor_names[name][0])
        for name in ("embedding.weight", "head.weight")
    )
    with torch.device("meta"):
        network = Network(config, _tower_size(config, shards), embedding[0], head[0])
    wanted = {name: list(tensor.shape) for name, tensor in network.stored_tensors()}
    for name, shape in wanted.items():
        if shards.shape(name) != shape:
            raise LownError(
                f"The tensor {name} has shape {shards.shape(name)}, "
                f"but config.json and the other tensors call for {shape}."
            )
    for name in shards.shapes:
        if name not in wanted and not UNUSED.search(name):
            raise LownError(f"The checkpoint has a tensor that lown would not use: {name}.")
    return network


def _tower_size(config: Config, shards: Shards) -> TowerSize:
    patches = shards.shape(TOWER + "embeddings.patch_embedding.weight")
    if patches[0] % config.tower_heads:
        raise LownError(f"A tower of width {patches[0]} cannot have {config.tower_heads} heads.")
    layer_names = (re.match(TOWER + r"encoder\.layers\.(\d+)", name) for name in shards.shapes)
    return TowerSize(
        width=patches[0],
        mlp_width=shards.shape(TOWER + "encoder.layers.0.mlp.fc1.weight")[0],
        layers=1 + max(int(match[1]) for match in layer_names if match),
        patch=patches[-1],
    )
