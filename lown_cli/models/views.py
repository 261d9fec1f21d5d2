"""Cuts pictures into the square views that the tower reads. Media workers run this: no torch."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from PIL import Image

from lown_cli import limits
from lown_cli.models.config import Config


@dataclass
class Picture:
    """What stands at one image marker."""

    # tiled: an overview, then a canvas's tiles. square: one view. frames: a clip.
    kind: Literal["tiled", "square", "frames"]
    pixels: np.ndarray  # views x tile x tile x 3, 8-bit
    # For a tiled picture: its own width and height, and the canvas's tiles across and down.
    size: tuple[int, int] = (1, 1)
    grid: tuple[int, int] = (1, 1)
    digest: bytes = field(init=False)

    def __post_init__(self) -> None:
        self.pixels = np.ascontiguousarray(self.pixels)
        digest = hashlib.sha256(repr((self.kind, self.size, self.grid)).encode())
        digest.update(self.pixels.data)
        self.digest = digest.digest()


def squash(image: Image.Image, tile: int) -> np.ndarray:
    return np.asarray(image.resize((tile, tile), Image.Resampling.BICUBIC))


def still(
    image: Image.Image, config: Config, *, alone: bool, max_tiles: int | None = None
) -> Picture:
    if not alone and not config.family.tiles_several_images:
        return _padded(image, config.tile)
    canvases = [
        (across, down)
        for across, down in config.pinpoints
        if max_tiles is None or across * down <= max_tiles * config.tile**2
    ]
    if not canvases:
        return Picture("square", squash(image, config.tile)[None].copy())
    return _tiled(image, canvases, config.tile)


def clip(frames: Sequence[np.ndarray]) -> Picture:
    """`frames` have been through `squash`."""
    return Picture("frames", np.stack(frames))


def _tiled(image: Image.Image, canvases: list[tuple[int, int]], tile: int) -> Picture:
    # The float arithmetic is bracketed as the authors' is: a pixel's difference changes answers.
    width, height = image.size

    def merit(canvas: tuple[int, int]) -> tuple[int, int]:
        scale = min(canvas[0] / width, canvas[1] / height)
        useful = min(int(width * scale) * int(height * scale), width * height)
        return useful, -canvas[0] * canvas[1]

    across, down = max(canvases, key=merit)
    if across / width < down / height:
        fitted = across, min(math.ceil(height * (across / width)), down)
    else:
        fitted = min(math.ceil(width * (down / height)), across), down
    canvas = _centred(image.resize(fitted, Image.Resampling.BICUBIC), (across, down), 0)
    tiles = np.asarray(canvas).reshape(down // tile, tile, across // tile, tile, 3).swapaxes(1, 2)
    pixels = np.concatenate([squash(image, tile)[None], tiles.reshape(-1, tile, tile, 3)])
    return Picture("tiled", pixels, image.size, (across // tile, down // tile))


def _padded(image: Image.Image, tile: int) -> Picture:
    # A long thin strip would otherwise need a square far past the pixel limit.
    if (excess := math.ceil(max(image.size) / math.isqrt(limits.PIXELS))) > 1:
        image = image.reduce(excess)
    side = max(image.size)
    return Picture("square", squash(_centred(image, (side, side), 127), tile)[None].copy())


def _centred(image: Image.Image, size: tuple[int, int], grey: int) -> Image.Image:
    canvas = Image.new("RGB", size, (grey, grey, grey))
    canvas.paste(image, ((size[0] - image.width) // 2, (size[1] - image.height) // 2))
    return canvas
