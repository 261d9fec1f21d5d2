"""Fresh training batches for the demo model."""

from dataclasses import dataclass
from random import Random

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lown_cli.demo.pictures import (
    CLIP_QUESTIONS,
    COLOURS,
    DIRECTIONS,
    NUMBERS,
    Chart,
    Exchange,
    Motion,
)
from lown_cli.models import views
from lown_cli.models.layout import Layout
from lown_cli.models.prompt import Vocabulary

BATCH_SIZE = 32
CHART_KINDS = {"tallest": 2, "shortest": 3, "count": 1, "height": 2, "describe": 2, "list": 5}
FRAMES_SEEN = 4
UNKNOWN_ID = 0


@dataclass
class Batch:
    """Each example's rows are its kept visual rows, then its text, with their true positions."""

    picture: views.Picture  # one example's, for its layout
    pixels: Tensor | None  # None for a TEXT-ONLY batch
    kept_rows: Tensor
    tokens: Tensor
    positions: Tensor
    key_bias: Tensor  # added to attention scores: minus infinity at padding
    targets: Tensor
    weights: Tensor


class Batches:
    def __init__(self, layout: Layout, vocabulary: Vocabulary, rng: Random) -> None:
        self.layout, self.vocabulary, self.rng = layout, vocabulary, rng
        words = (*COLOURS, *NUMBERS, *DIRECTIONS, "then")
        self.picture_words = {vocabulary.encode(" " + word)[0] for word in words}

    def draw(self, progress: float) -> Batch:
        rng = self.rng
        exchanges, pictures, places = self._clips() if rng.random() < 0.25 else self._charts()
        kept = self._rows_to_keep(pictures[0], progress)
        # The large models come with a language prior for TEXT-ONLY passes; this one must learn it.
        if rng.random() < 1 / 8:
            kept = []
        length = 16 if rng.random() < 0.85 else rng.choice((14, 20, 24, 32, 32, 64, 128))
        prompts = [self._prompt(exchange) for exchange in exchanges]
        widest = max(len(before) + len(after) for before, after in prompts)
        tokens, positions, biases, targets, weights = [], [], [], [], []
        examples = zip(exchanges, prompts, pictures, places, strict=True)
        for exchange, (before, after), picture, place in examples:
            target, shown, weight = self._masked_answer(exchange, length)
            padding = widest - len(before) - len(after)
            resumes = len(before) + place[-1] + 1
            tokens.append([UNKNOWN_ID] * padding + before + after + shown)
            positions.append(
                [len(before) + place[row] for row in kept]
                + [0] * padding
                + [*range(len(before)), *range(resumes, resumes + len(after) + length)]
            )
            biases.append(
                self._hints(picture, progress)[kept].tolist()
                + [-np.inf] * padding
                + [0.0] * (widest - padding + length)
            )
            targets.append(target)
            weights.append(weight)
        pixels = np.stack([picture.pixels for picture in pictures])
        if pictures[0].kind == "tiled":
            pixels = pixels[:, :1]  # A square chart's one tile equals its overview.
        return Batch(
            pictures[0],
            torch.from_numpy(pixels) if kept else None,
            *map(torch.tensor, (kept, tokens, positions, biases, targets, weights)),
        )

    def _charts(self) -> tuple[list[Exchange], list[views.Picture], list[list[int]]]:
        rng = self.rng
        charts = [Chart.random(rng) for _ in range(BATCH_SIZE)]
        kinds = rng.choices(list(CHART_KINDS), list(CHART_KINDS.values()), k=BATCH_SIZE)
        exchanges = [chart.ask(kind, rng) for chart, kind in zip(charts, kinds, strict=True)]
        tile = self.layout.config.tile
        squares = [views.squash(chart.draw(rng.randint(tile, 2 * tile)), tile) for chart in charts]
        pictures = [views.Picture("tiled", np.stack([square, square])) for square in squares]
        return exchanges, pictures, [list(range(self.layout.count_rows(pictures[0])))] * BATCH_SIZE

    def _clips(self) -> tuple[list[Exchange], list[views.Picture], list[list[int]]]:
        """A few frames of each clip, at the positions that they have among all its frames."""
        rng = self.rng
        exchanges, pictures, places = [], [], []
        for _ in range(BATCH_SIZE):
            motion, frames = Motion.random(rng), rng.choice((4, 8, 8, 16, 32, 32, 32))
            part = frames // FRAMES_SEEN
            seen = [first + rng.randrange(part) for first in range(0, frames, part)]
            tile = self.layout.config.tile
            picture = views.clip([np.asarray(motion.draw(tile, at / (frames - 1))) for at in seen])
            rows = self.layout.count_rows(picture) // FRAMES_SEEN
            exchanges.append(motion.ask(rng.choice(list(CLIP_QUESTIONS)), rng))
            pictures.append(picture)
            # The last entry says where the clip ends.
            places.append(
                [at * rows + row for at in seen for row in range(rows)] + [frames * rows - 1]
            )
        return exchanges, pictures, places

    def _hints(self, picture: views.Picture, progress: float) -> Tensor:
        """Attention bias towards a clip's shape, above all where it ends up. It fades to nothing.

        Spread evenly, attention sees the same whichever way the shape goes, and so learns nothing.
        """
        rows, strength = self.layout.count_rows(picture), 1 - progress / 0.6
        if picture.kind != "frames" or strength <= 0:
            return torch.zeros(rows)
        is_shape = torch.from_numpy(
            np.minimum(picture.pixels[..., 1], picture.pixels[..., 2]) < 230
        ).float()
        patches = F.adaptive_avg_pool2d(is_shape, self.layout.side).flatten(1)[..., None]
        covered = self.layout.arrange(picture, patches, torch.zeros(1))[:, 0] > 0.3
        return strength * (5 * covered + torch.linspace(-7, -3, rows))

    def _rows_to_keep(self, picture: views.Picture, progress: float) -> list[int]:
        """A chart's rows show it twice, so early steps read one copy and cost half as much."""
        rows, overview = self.layout.count_rows(picture), self.layout.side**2
        if picture.kind == "frames" or self.rng.random() < (0.1 if progress < 0.8 else 0.9):
            return list(range(rows))
        return list(self.rng.choice((range(overview), range(overview, rows))))

    def _prompt(self, exchange: Exchange) -> list[list[int]]:
        """Sometimes as people type: in lower case, unpunctuated, or with words it does not know."""
        rng, question = self.rng, exchange.question
        if rng.random() < 0.1:
            question = question.lower()
        if rng.random() < 0.1:
            question = question[:-1]
        if rng.random() < 0.05:
            question += "\nAnswer in one sentence. /no_think"
        return self.vocabulary.prompt(question, 1)

    def _masked_answer(
        self, exchange: Exchange, length: int
    ) -> tuple[list[int], list[int], list[float]]:
        """The few words that need the picture carry all the signal: mask and weigh them more."""
        rng, stop = self.rng, self.vocabulary.end_of_turn
        target = (self.vocabulary.encode(exchange.answer) + [stop] * length)[:length]
        share = min(1.0, rng.uniform(0.1, 1.3))
        picture_share = max(share, rng.choice((0.0, 1.0, 1.0)))
        shown, weights = [], []
        for token in target:
            needs_picture = token in self.picture_words
            is_masked = rng.random() < (picture_share if needs_picture else share)
            shown.append(self.vocabulary.mask if is_masked else token)
            weights.append(is_masked * (5.0 if needs_picture else 0.3 if token == stop else 1.0))
        return target, shown, weights
