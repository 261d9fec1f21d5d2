"""Turns the pictures of a round's new items into visual rows."""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lown_cli.engine.item import Item
from lown_cli.engine.pruning import Pruner
from lown_cli.engine.transfer import to_device
from lown_cli.models.network import Network
from lown_cli.models.views import Picture

# Rows of recent pictures are kept, so that questions which share a picture share a tower run.
RECENT_ROWS = 32768

Key = tuple[int, Pruner | None, bytes]  # a run, its pruner, and a picture's digest


class Encoder:
    def __init__(self, network: Network, row_budget: int) -> None:
        self._network = network
        self._views_at_once = max(1, row_budget // network.vision.layout.side**2)
        self._recent: OrderedDict[Key, Tensor] = OrderedDict()

    def encode(self, items: Sequence[Item]) -> list[int]:
        """Gives each item its prompt rows. Returns the views that each sent through the tower."""
        new: dict[Key, tuple[Picture, Item]] = {}
        for item in items:
            for key, picture in zip(_keys(item), item.job.pictures, strict=True):
                if key not in self._recent:
                    new.setdefault(key, (picture, item))
        views = dict.fromkeys(items, 0)
        if new:
            self._run_tower(new)
            for picture, item in new.values():
                views[item] += len(picture.pixels)
        ids = np.array([token for item in items for piece in item.job.prompt for token in piece])
        texts = self._network.backbone.embedding(to_device(ids, self._network.device))
        for item, text in zip(items, texts.split([item.text_rows for item in items]), strict=True):
            item.start(text, [self._recall(key) for key in _keys(item)])
            # Counted even where the work was shared, so that equal records give equal results.
            if pruner := item.job.pruner:
                item.account.prune_flops = sum(
                    pruner.picture_flops(self._network.vision, each) for each in item.job.pictures
                )
        excess = sum(rows.shape[0] for rows in self._recent.values()) - RECENT_ROWS
        while excess > 0:
            excess -= self._recent.popitem(last=False)[1].shape[0]
        return list(views.values())

    def forget(self) -> None:
        self._recent.clear()

    def _recall(self, key: Key) -> Tensor:
        self._recent.move_to_end(key)
        return self._recent[key]

    def _run_tower(self, new: dict[Key, tuple[Picture, Item]]) -> None:
        vision = self._network.vision
        views = [picture.pixels for picture, _ in new.values()]
        pixels = to_device(np.concatenate(views), self._network.device)
        features = torch.cat([vision.tower(chunk) for chunk in pixels.split(self._views_at_once)])
        for key, own in zip(new, features.split([len(own) for own in views]), strict=True):
            picture, item = new[key]
            rows = vision.layout.arrange(picture, vision.projector(own), vision.newline)
            if item.job.pruner:
                rows = item.job.pruner.prune_picture(vision, picture, own, rows)
            self._recent[key] = rows


def _keys(item: Item) -> list[Key]:
    return [(item.job.run, item.job.pruner, picture.digest) for picture in item.job.pictures]
