"""The pictures of the demo model's training examples, and which of their rows it is shown."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lown_cli.demo.pictures import Chart, Motion
from lown_cli.models import views
from lown_cli.models.layout import Layout

FRAMES_SEEN = 4
# A chart's rows show it twice, so most early steps read fewer of them and cost half as much.
EARLY_CHARTS = {"whole": 2, "untiled": 9, "pruned": 4, "pruned by view": 5}
LATE_CHARTS = {"whole": 9, "untiled": 3, "pruned": 4, "pruned by view": 4}


@dataclass
class Sights:
    """Each tensor is examples x kept rows, unless it says otherwise."""

    picture: views.Picture  # one example's, for its layout
    pixels: Tensor  # examples x views x height x width x 3
    kept_rows: Tensor
    places: Tensor  # positions, from the picture's start
    spans: list[int]  # how many positions each picture takes
    bias: Tensor  # added to attention scores


def of_charts(charts: list[Chart], layout: Layout, progress: float, rng: Random) -> Sights:
    tile, count, overview = layout.config.tile, len(charts), layout.side**2
    squares = [views.squash(chart.draw(rng.randint(tile, 2 * tile)), tile) for chart in charts]
    # A square chart's one tile equals its overview, so the tower sees only one of them.
    pixels = torch.from_numpy(np.stack(squares))[:, None]
    picture = views.Picture("tiled", np.stack(squares[:1] * 2))
    mix = EARLY_CHARTS if progress < 0.75 else LATE_CHARTS
    [how] = rng.choices(list(mix), list(mix.values()))
    rows = overview if how == "untiled" else layout.count_rows(picture)
    kept = torch.arange(rows).expand(count, -1)
    if how == "pruned":
        ink = _as_rows(_ink(pixels, layout), picture, layout, 0.0)
        kept = _some_of(_luck(ink), int(rows * rng.uniform(0.3, 0.6)))
    elif how == "pruned by view":  # Like views lose the same rows, and newline rows stay.
        luck = _as_rows(_luck(_ink(pixels, layout)), picture, layout, math.inf)
        kept = _some_of(luck, 2 * int(overview * rng.uniform(0.28, 0.45)) + layout.side)
    places = torch.arange(kept.shape[1]).expand(count, -1)
    return Sights(picture, pixels, kept, places, [kept.shape[1]] * count, torch.zeros(kept.shape))


def of_clips(motions: list[Motion], layout: Layout, progress: float, rng: Random) -> Sights:
    """A few frames of each clip, at the positions that they have among all its frames."""
    tile, pictures, seen_frames = layout.config.tile, [], []
    lengths = rng.choices((4, 8, 16, 32), (1, 2, 1, 3), k=len(motions))
    for motion, frames in zip(motions, lengths, strict=True):
        part = frames // FRAMES_SEEN
        seen = [first + rng.randrange(part) for first in range(0, frames, part)]
        pictures.append(
            views.clip([np.asarray(motion.draw(tile, at / (frames - 1))) for at in seen])
        )
        seen_frames.append(seen)
    pixels = torch.from_numpy(np.stack([picture.pixels for picture in pictures]))
    rows = layout.count_rows(pictures[0])
    per_frame = rows // FRAMES_SEEN
    places = (torch.tensor(seen_frames)[..., None] * per_frame + torch.arange(per_frame)).flatten(1)
    ink = _as_rows(_ink(pixels, layout), pictures[0], layout, 0.0)
    # Spread evenly, attention sees the same whichever way the shape goes, and so learns nothing.
    # So it is first drawn to the shape, above all where it ends up. That hint gives way to the
    # weight of the frames that each one seen stands for.
    hint = 5 * (ink > 0.3) + torch.linspace(-7, -3, rows)
    stood_for = (torch.tensor(lengths)[:, None] / FRAMES_SEEN).log().expand_as(hint)
    bias = torch.lerp(hint, stood_for, min(1.0, progress / 0.45))
    share = rng.uniform(0.35, 0.6) if rng.random() < 0.3 else 1.0
    kept = _some_of(_luck(ink), int(rows * share))
    places = (places.gather(1, kept) * share).long()
    spans = [math.ceil(frames * per_frame * share) for frames in lengths]
    return Sights(pictures[0], pixels, kept, places, spans, bias.gather(1, kept))


def arrange(features: Tensor, picture: views.Picture, layout: Layout, newline: Tensor) -> Tensor:
    """From examples x views x patches x channels to examples x rows x channels."""
    count = len(features)
    # The layout treats channels alike, so the whole batch rides through it as channels.
    features = features.permute(1, 2, 0, 3).flatten(2).expand(len(picture.pixels), -1, -1)
    rows = layout.arrange(picture, features, newline.repeat(count))
    return rows.unflatten(1, (count, -1)).transpose(0, 1)


def _as_rows(values: Tensor, picture: views.Picture, layout: Layout, newline: float) -> Tensor:
    return arrange(values[..., None], picture, layout, torch.tensor([newline]))[..., 0]


def _ink(pixels: Tensor, layout: Layout) -> Tensor:
    """The share of each patch that is not paper."""
    is_ink = torch.minimum(pixels[..., ::3, ::3, 1], pixels[..., ::3, ::3, 2]) < 230
    return F.adaptive_avg_pool2d(is_ink.float(), layout.side).flatten(2)


def _luck(ink: Tensor) -> Tensor:
    """Stands in for a pruner's scores: chance, with more or less of a liking for shapes' edges."""
    liking = torch.rand(len(ink), *[1] * (ink.ndim - 1))
    return torch.rand(ink.shape) + liking * (0.4 * (ink > 0) + 0.4 * ((ink > 0) & (ink < 1)))


def _some_of(scores: Tensor, count: int) -> Tensor:
    return scores.topk(count).indices.sort().values
