"""Lays the features of a picture's views out as the rows that the backbone reads."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from lown_cli.models.config import Config
from lown_cli.models.views import Picture


@dataclass(frozen=True)
class Layout:
    config: Config
    side: int  # patches along one edge of a view

    def count_rows(self, picture: Picture) -> int:
        side = self._side_after_pooling(picture)
        if picture.kind == "square":
            return side * side
        if picture.kind == "frames":
            return len(picture.pixels) * side * (side + 1)
        rows, columns = self._shrunk(*self._unpadded(picture))
        return side * side + rows * (columns + 1)

    def count_fixed_rows(self, picture: Picture) -> int:
        """The rows that a pruner may keep beyond its share: newlines, and one for each view."""
        views = len(picture.pixels)
        if picture.kind == "square":
            return views
        if picture.kind == "frames":
            return views + views * self._side_after_pooling(picture)
        return views + self._shrunk(*self._unpadded(picture))[0]

    def arrange(
        self, picture: Picture, features: Tensor, newline: Tensor, resize: str = "bilinear"
    ) -> Tensor:
        """From views x patches x channels to rows x channels."""
        views = features.unflatten(1, (self.side, self.side))
        if self._is_pooled(picture):
            views = self._pool(views, self._side_after_pooling(picture))
        if picture.kind == "square":
            return views.flatten(0, 2)
        if picture.kind == "frames":
            return _with_newlines(views.flatten(0, 1), newline)
        across, down = picture.grid
        canvas = views[1:].unflatten(0, (down, across)).transpose(1, 2).flatten(2, 3).flatten(0, 1)
        rows, columns = self._unpadded(picture)
        top, left = (canvas.shape[0] - rows) // 2, (canvas.shape[1] - columns) // 2
        canvas = canvas[top : top + rows, left : left + columns]
        if (shrunk := self._shrunk(rows, columns)) != (rows, columns):
            canvas = F.interpolate(canvas.permute(2, 0, 1)[None], shrunk, mode=resize)
            canvas = canvas[0].permute(1, 2, 0)
        return torch.cat([views[0].flatten(0, 1), _with_newlines(canvas, newline)])

    def _is_pooled(self, picture: Picture) -> bool:
        return picture.kind == "frames" or self.config.family.pools_images

    def _side_after_pooling(self, picture: Picture) -> int:
        if not self._is_pooled(picture):
            return self.side
        return math.ceil(self.side / 2) if self.config.pooling == "bilinear" else self.side // 2

    def _pool(self, views: Tensor, side: int) -> Tensor:
        planes = views.permute(0, 3, 1, 2)
        if self.config.pooling == "bilinear":
            planes = F.interpolate(planes, (side, side), mode="bilinear")
        else:
            planes = (F.max_pool2d if self.config.pooling == "max" else F.avg_pool2d)(planes, 2)
        return planes.permute(0, 2, 3, 1)

    def _unpadded(self, picture: Picture) -> tuple[int, int]:
        """The canvas's rows and columns once its black margins are cut from both sides."""
        side = self._side_after_pooling(picture)
        width, height = picture.size
        rows, columns = picture.grid[1] * side, picture.grid[0] * side
        if width / height > columns / rows:
            return rows - (rows - int(height * (columns / width))) // 2 * 2, columns
        return rows, columns - (columns - int(width * (rows / height))) // 2 * 2

    def _shrunk(self, rows: int, columns: int) -> tuple[int, int]:
        if self.config.tile_budget is None:
            return rows, columns
        excess = math.sqrt(rows * columns / (self.config.tile_budget * self.side**2))
        return (int(rows // excess), int(columns // excess)) if excess > 1.1 else (rows, columns)


def _with_newlines(grid: Tensor, newline: Tensor) -> Tensor:
    return torch.cat([grid, newline.to(grid.dtype).expand(len(grid), 1, -1)], dim=1).flatten(0, 1)
