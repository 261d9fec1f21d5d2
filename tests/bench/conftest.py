from dataclasses import replace

import pytest
import torch

from lown_cli.bench import run, stand_in
from lown_cli.models.network import Network
from lown_cli.models.vision import TowerSize


@pytest.fixture
def narrow(monkeypatch):
    """Swaps the real size for a tiny one."""

    def plan(family, layers, vocabulary=None):
        config = replace(real_size(family, layers).config, width=32, mlp_width=32, heads=2)
        with torch.device("meta"):
            return Network(config, TowerSize(16, 16, 1, 64), 1025, 1025)

    real_size = stand_in.plan_real_size
    monkeypatch.setattr(stand_in, "plan_real_size", plan)
    monkeypatch.setattr(run, "CEILING_SECONDS", 0)
    monkeypatch.setattr("lown_cli.bench.hardware.CEILING_SIDE", {"cpu": 64})
