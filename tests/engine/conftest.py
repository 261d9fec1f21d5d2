import pytest
import torch

from lown_cli.models.checkpoint import open_checkpoint
from lown_cli.models.loader import load_network


@pytest.fixture(scope="package")
def network(checkpoint_of):
    """LaViDa's parity checkpoint, which has the fewest visual rows."""
    checkpoint = open_checkpoint(str(checkpoint_of("lavida")))
    return load_network(checkpoint, torch.device("cpu"), "float32")
