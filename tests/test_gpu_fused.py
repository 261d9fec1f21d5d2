"""The fused kernels against the plain blocks, on the cards that use them."""

import pytest
import torch

from lown_cli import LownError
from lown_cli.bench.stand_in import random_network
from lown_cli.engine.tuning import Tuning
from lown_cli.models.backbone import Block

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def on_an_h100():
    if torch.cuda.get_device_capability(CUDA) != (9, 0):
        pytest.skip("needs an H100 or H200")
    with torch.inference_mode():
        yield


def backbone_of(family="llada-v", dtype="float16", *, int8):
    return random_network(family, 1, CUDA, dtype, Tuning(int8=int8, fused=True), 4097).backbone


def random_rows(count, dtype):
    """With a few outlying channels, as real activations have."""
    x = torch.randn(count, 4096, device=CUDA, generator=torch.Generator(CUDA).manual_seed(count))
    x[:, ::500] *= 30
    return x.to(dtype)


def both_halves(halves, backbone, x):
    block, rotary = backbone.blocks[0], backbone.rotary(torch.arange(len(x), device=CUDA), x.dtype)
    q, k, v = halves.before_attention(block, x, *rotary)
    return q, k, v, halves.after_attention(block, x.clone(), x / 4).float() - x


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize(("family", "dtype"), [("llada-v", "float16"), ("lavida", "bfloat16")])
def test_every_row_is_close_to_plain(family, dtype, int8):
    backbone = backbone_of(family, dtype, int8=int8)
    assert backbone.after_attention is not Block.after_attention
    tolerance = 0.04 if int8 else 0.015 if dtype == "bfloat16" else 0.002
    for count in (1, 17, 256, 257, 2049, 4100):
        x = random_rows(count, getattr(torch, dtype))
        fused, plain = (both_halves(halves, backbone, x) for halves in (backbone, Block))
        for ours, theirs in zip(fused, plain, strict=True):
            ours, theirs = ours.flatten(1).float(), theirs.flatten(1).float()
            assert ((ours - theirs).norm(dim=1) / theirs.norm(dim=1)).max() < tolerance


def test_in_8_bits_a_row_does_not_depend_on_the_others():
    backbone, x = backbone_of(int8=True), random_rows(3000, torch.float16)
    x[5] = torch.inf
    few, many = both_halves(backbone, backbone, x[:5]), both_halves(backbone, backbone, x)
    assert all(torch.equal(alone, packed[:5]) for alone, packed in zip(few, many, strict=True))
    assert not any(packed[5].isfinite().any() for packed in many)


def test_kernels_that_give_wrong_results_are_refused(monkeypatch):
    monkeypatch.setattr("lown_cli.models.fused.rowwise.rotate_in_place", lambda *_: None)
    with pytest.raises(LownError, match="differ from plain PyTorch's"):
        backbone_of(int8=False)
