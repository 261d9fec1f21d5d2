"""A whole model, and the names under which checkpoints store its parameters."""

import re
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from tqdm import tqdm

from lown_cli.models.backbone import Backbone
from lown_cli.models.config import Config
from lown_cli.models.family import Family
from lown_cli.models.vision import TowerSize, Vision

TOWER = "model.vision_tower.vision_tower.vision_model."

# Writes the values of the stored tensor of that name into the tensor given.
Fill = Callable[[str, Tensor], object]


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

    def materialise(
        self,
        fill: Fill,
        device: torch.device,
        dtype: torch.dtype,
        convert: Callable[[str, nn.Linear], nn.Module] = lambda _, linear: linear,
    ) -> None:
        """Gives a network on the meta device its weights, one layer at a time.

        `convert` may replace each linear layer as soon as it is filled, so that a model in 8 bits
        never needs the memory of one in 16.
        """
        self.eval()
        sizes = {
            path: size
            for path, module in self.named_modules()
            if (size := sum(each.numel() for each in module.parameters(recurse=False)))
        }
        # The largest go first, while there is most room for the copy that converting makes.
        paths = sorted(sizes, key=lambda path: -sizes[path])
        for path in tqdm(paths, "Loading", leave=False, disable=None, delay=1):
            module = self.get_submodule(path)
            for name, planned in list(module.named_parameters(recurse=False)):
                values = torch.empty(planned.shape, device=device, dtype=dtype)
                for stored, part in _parts(f"{path}.{name}", values, self.config.family):
                    fill(stored, part)
                setattr(module, name, nn.Parameter(values, requires_grad=False))
            if isinstance(module, nn.Linear):
                self.set_submodule(path, convert(path, module))
        self.vision.reset_positions()

    def stored_tensors(self, family: Family | None = None) -> Iterator[tuple[str, Tensor]]:
        """Each tensor of a checkpoint by name, as a view into the parameter that holds it."""
        for name, parameter in self.named_parameters():
            yield from _parts(name, parameter.detach(), family or self.config.family)


def _parts(parameter: str, values: Tensor, family: Family) -> Iterator[tuple[str, Tensor]]:
    stored = _stored_names(parameter, family)
    return zip(stored, values.chunk(len(stored)), strict=True)


def _stored_names(parameter: str, family: Family) -> list[str]:
    part, name = parameter.split(".", 1)
    if part == "backbone":
        templates = family.tensor_names[re.sub(r"\d+", "{}", name)]
        return [template.format(*re.findall(r"\d+", name)) for template in templates]
    if name == "newline":
        return ["model.image_newline"]
    return [f"model.mm_{name}" if name.startswith("projector") else TOWER + name]
