from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lown_cli.models import views
from lown_cli.models.checkpoint import open_checkpoint
from lown_cli.models.lavida import LAVIDA
from lown_cli.models.layout import Layout

PINPOINTS = tuple((28 * a, 28 * b) for a in range(1, 7) for b in range(1, 7))
TILED = replace(open_checkpoint("demo").config, pinpoints=PINPOINTS)
POOLED = [
    replace(TILED, family=LAVIDA, tile_budget=None, pooling=mode)
    for mode in ("bilinear", "average", "max")
]
SIDES = st.integers(1, 400) | st.sampled_from([1, 3000])


@pytest.mark.parametrize("config", [TILED, *POOLED])
@settings(max_examples=40)
@given(width=SIDES, height=SIDES, alone=st.booleans())
def test_any_shape_gives_the_rows_that_were_counted(config, width, height, alone):
    picture, layout = (
        views.still(Image.new("RGB", (width, height)), config, alone=alone),
        Layout(config, 7),
    )
    rows = layout.arrange(picture, torch.ones(len(picture.pixels), 49, 2), torch.zeros(2))
    assert rows.shape == (layout.count_rows(picture), 2)


@pytest.mark.parametrize(("config", "first"), [(POOLED[1], 4.0), (POOLED[2], 8.0)])
def test_window_pooling(config, first):
    picture = views.still(Image.new("RGB", (28, 28)), config, alone=True)
    features = torch.arange(49.0)[None, :, None].expand(2, -1, -1)
    rows = Layout(config, 7).arrange(picture, features, torch.zeros(1))
    assert (len(rows), rows[0].item()) == (9 + 3 * 4, first)


def test_a_long_strip_is_padded_without_a_vast_square(monkeypatch):
    monkeypatch.setattr("lown_cli.limits.PIXELS", 10_000)
    picture = views.still(Image.new("RGB", (3_000_000, 1)), TILED, alone=False)
    assert picture.pixels[0, 0, 0].tolist() == [127, 127, 127]
