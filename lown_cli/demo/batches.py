"""Fresh training batches for the demo model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

from lown_cli.demo import sights
from lown_cli.demo.pictures import Chart, Motion
from lown_cli.demo.texts import Text, Texts
from lown_cli.models import views
from lown_cli.models.layout import Layout
from lown_cli.models.prompt import Vocabulary

BATCH_SIZE = 32
TASKS = {"sentence": 45, "choice": 28, "form": 13, "follow-up": 10, "system": 4}
UNKNOWN_ID = 0


@dataclass
class Batch:
    """Each example's rows are its kept visual rows, then padding, then its text."""

    picture: views.Picture  # one example's, for its layout
    pixels: Tensor | None  # None for a TEXT-ONLY batch
    kept_rows: Tensor
    tokens: Tensor
    positions: Tensor
    key_bias: Tensor  # added to attention scores: minus infinity at padding
    targets: Tensor  # this and the next are for the last rows
    weights: Tensor
    texts: list[Text]


class Batches:
    def __init__(self, layout: Layout, vocabulary: Vocabulary, rng: Random) -> None:
        self.layout, self.texts, self.rng = layout, Texts(vocabulary, rng), rng

    def draw(self, progress: float) -> Batch:
        rng = self.rng
        [task] = rng.choices(list(TASKS), list(TASKS.values()))
        if rng.random() < 0.22:
            motions = [Motion.random(rng) for _ in range(BATCH_SIZE)]
            seen = sights.of_clips(motions, self.layout, progress, rng)
            texts = self.texts.draw(motions, task)
        else:
            charts = [Chart.random(rng) for _ in range(BATCH_SIZE)]
            seen = sights.of_charts(charts, self.layout, progress, rng)
            texts = self.texts.draw(charts, task)
        # The large models come with a language prior for TEXT-ONLY passes; this one must learn it.
        is_text_only = task != "choice" and rng.random() < 1 / 7
        visual = slice(0 if is_text_only else None)
        starts = torch.tensor([[len(text.before)] for text in texts])
        positions = [_positions(text, span) for text, span in zip(texts, seen.spans, strict=True)]
        text_bias = _padded([[0.0] * len(text.tokens) for text in texts], -math.inf)
        return Batch(
            seen.picture,
            None if is_text_only else seen.pixels,
            seen.kept_rows[:, visual],
            _padded([text.tokens for text in texts], UNKNOWN_ID),
            torch.cat([starts + seen.places[:, visual], _padded(positions, 0)], dim=1),
            torch.cat([seen.bias[:, visual], text_bias], dim=1),
            _padded([text.target for text in texts], UNKNOWN_ID),
            _padded([text.weights for text in texts], 0.0),
            texts,
        )


def _positions(text: Text, span: int) -> list[int]:
    return [row + span * (row >= len(text.before)) for row in range(len(text.tokens))]


def _padded(lists: Sequence[Sequence[float]], padding: float) -> Tensor:
    widest = max(map(len, lists))
    return torch.tensor([[padding] * (widest - len(values)) + [*values] for values in lists])
