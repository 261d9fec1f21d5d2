"""What is said of a card that cannot work, before anything is downloaded."""

import pytest
import torch

from lown_cli import LownError
from lown_cli.engine.start import check_tuning
from lown_cli.engine.tuning import Tuning
from lown_cli.models import placement, speedups


@pytest.fixture
def card(monkeypatch, tmp_path):
    def install(capability=(9, 0), available=True, built=True, count=1):
        monkeypatch.setattr(placement, "NVIDIA_DRIVER", tmp_path if count else tmp_path / "none")
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
        for name, value in {
            "device_count": count * built,
            "is_available": available and built and count > 0,
            "get_device_capability": capability,
            "get_device_name": "Some Card",
            "get_arch_list": ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_120"],
        }.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)

    return install


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (10, 3), (13, 0)])
def test_a_card_that_works_is_taken_and_named(card, capability):
    card(capability)
    line = placement.announcement(placement.choose_device(None), "float16", Tuning(int8=True))
    assert line == "Running on cuda:0 (Some Card), in float16 with int8 products."


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"available": False}, "Update the driver"),
        ({"capability": (7, 0)}, "no kernels for the Some Card"),
        ({"built": False}, "built without CUDA"),
    ],
)
def test_a_card_that_cannot_work_is_refused_or_passed_over_aloud(card, fault, reason):
    card(**fault)
    with pytest.raises(LownError, match=reason):
        placement.choose_device("cuda")
    line = placement.announcement(placement.choose_device(None), "bfloat16", Tuning())
    assert line.startswith("Running on the CPU, in bfloat16.") and reason in line


def test_a_machine_with_no_card_needs_no_excuse(card):
    card(count=0)
    line = placement.announcement(placement.choose_device(None), "float32", Tuning())
    assert line == "Running on the CPU, in float32."


def test_a_kernel_that_a_card_lacks_is_refused(card):
    card((7, 5))
    with pytest.raises(LownError, match="varlen needs an A100"):
        check_tuning(Tuning(attention="varlen"), torch.device("cuda"), "float16")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("CUDA error: out of memory", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("Triton Error [CUDA]: out of memory", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes", True),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_each_librarys_way_of_running_out_of_memory(message, expected):
    assert placement.is_out_of_memory(RuntimeError(message)) is expected


def test_a_missing_triton_is_a_clear_error(monkeypatch):
    from torch._inductor.exc import TritonMissing

    def fail():
        raise TritonMissing(None)

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    with pytest.raises(LownError, match="--compile failed, so run without it"):
        speedups._compiled(print)()
