"""A whole model, and the names under which checkpoints store its parameters."""

import re
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from lown_cli.models.backbone import Backbone
from lown_cli.models.config import Config
from lown_cli.models.family import Family
from lown_cli.models.vision import TowerSize, Vision

TOWER = "model.vision_tower.vision_tower.vision_model."


class Network(nn.Module):
    def __init__(
        self, config: Config, tower: TowerSize, embedding_rows: int, head_rows: int
    ) -> None:
        super().__init__()
        self.config = config
        self.vision = Vision(config, tower)
        self.backbone = Backbone(config, embedding_rows, head_rows)

    @property
    def device(self) -> torch.device:
        return self.vision.newline.device

    @property
    def dtype(self) -> torch.dtype:
        return self.vision.newline.dtype

    def allocate(self, device: torch.device, dtype: torch.dtype) -> None:
        """Gives a network built on the meta device its memory, uninitialised."""
        self.requires_grad_(False).eval().to(dtype).to_empty(device=device)
        self.vision.reset_positions()

    def stored_tensors(self, family: Family | None = None) -> Iterator[tuple[str, Tensor]]:
        """Each tensor of a checkpoint by name, as a view into the parameter that holds it."""
        for name, parameter in self.named_parameters():
            stored = _stored_names(name, family or self.config.family)
            yield from zip(stored, parameter.detach().chunk(len(stored)), strict=True)


def _stored_names(parameter: str, family: Family) -> list[str]:
    part, name = parameter.split(".", 1)
    if part == "backbone":
        templates = family.tensor_names[re.sub(r"\d+", "{}", name)]
        return [template.format(*re.findall(r"\d+", name)) for template in templates]
    if name == "newline":
        return ["model.image_newline"]
    return [f"model.mm_{name}" if name.startswith("projector") else TOWER + name]
