"""Runs one path at the real width and on the demo model. `lown doctor` and the GPU tests use it."""

import math
from dataclasses import asdict, dataclass, field, replace
from itertools import cycle
from random import Random
from typing import Any

import numpy as np
import torch

from lown_cli.api import Model
from lown_cli.bench.stand_in import make_job, random_network
from lown_cli.bench.timing import Timer, drain
from lown_cli.bench.workloads import MASK, WORKLOADS
from lown_cli.demo.pictures import CHART_QUESTIONS, Chart
from lown_cli.engine.engine import Engine
from lown_cli.engine.start import check_tuning
from lown_cli.engine.tuning import Tuning
from lown_cli.errors import LownError
from lown_cli.models import cpu
from lown_cli.options import flag

# Small, so that a trial starts quickly and fits anywhere. Odd, as LLaDA-V's is.
VOCABULARY = 4097
CHARTS = 60
# The logits' distance from float32's, over their size. Rounding alone gives half or less.
TOLERANCES = {"float32": 1e-4, "float16": 0.02, "bfloat16": 0.05, "int8": 0.15, "fp8": 0.45}
LEAST_AGREEMENT = 0.95


@dataclass(frozen=True)
class Path:
    """One way to run a model."""

    device: str
    dtype: str
    tuning: Tuning = field(default_factory=Tuning)

    def flags(self, default_dtype: str) -> list[str]:
        words = [] if self.dtype == default_dtype else ["--dtype", self.dtype]
        for name, value in asdict(self.tuning).items():
            if value != getattr(Tuning(), name):
                words += [flag(name)] if value is True else [flag(name), str(value)]
        return words


@dataclass(frozen=True)
class Observation:
    logits: np.ndarray
    answers: list[str]
    seconds: float | None


@dataclass(frozen=True)
class Verdict:
    logit_error: float
    agreement: float  # the share of the demo's answers that are float32's
    problem: str | None


def faster_paths(default: Path) -> list[Path]:
    if default.device == "cpu":
        can_halve = default.dtype == "float32" and cpu.has_units_for(torch.bfloat16)
        halved = [replace(default, dtype="bfloat16")] if can_halve else []
        return [*halved, replace([default, *halved][-1], tuning=Tuning(int8=True))]
    tunings = [
        *(Tuning(attention=name) for name in ("flash", "cudnn", "varlen")),
        Tuning(fused=True),
        Tuning(compile=True),
        Tuning(int8=True),
        Tuning(int8=True, fused=True),
        Tuning(int8=True, compile=True),
        Tuning(fp8=True, compile=True),
    ]
    return [replace(default, tuning=tuning) for tuning in tunings]


def run(path: Path, *, timed: bool = True) -> Observation:
    device = torch.device(path.device)
    check_tuning(path.tuning, device, path.dtype)
    on_gpu = device.type == "cuda"
    layers = 4 if on_gpu else 2
    network = random_network("llada-v", layers, device, path.dtype, path.tuning, VOCABULARY)
    engine = Engine(network, [MASK], path.tuning)
    had_cudnn = engine.kernels.may_use_cudnn
    logits, seconds = _logits(engine), None
    if timed:
        items = WORKLOADS["worked"].items("mixed", 8) if on_gpu else [WORKLOADS["choice"]]
        seconds = Timer(engine).time(items).seconds
    if had_cudnn and not engine.kernels.may_use_cudnn and path.tuning.attention == "cudnn":
        raise LownError("cuDNN's attention failed.")
    return Observation(logits, _demo_answers(path), seconds)


def judge(path: Path, seen: Observation, float32: Observation) -> Verdict:
    error = float(np.linalg.norm(seen.logits - float32.logits) / np.linalg.norm(float32.logits))
    agreement = float(np.mean(np.array(seen.answers) == np.array(float32.answers)))
    tolerance, problem = TOLERANCES[path.tuning.eight_bit or path.dtype], None
    if not error <= tolerance:
        problem = f"Its logits are {error:.2g} from float32's, past the limit of {tolerance}."
    elif agreement < LEAST_AGREEMENT:
        problem = f"Only {agreement:.0%} of the demo model's answers are float32's."
    return Verdict(error, agreement, problem)


def _logits(engine: Engine) -> np.ndarray:
    """Of long, short and cached passes that share rounds."""
    # Enough passes on a GPU for cuDNN to be chosen.
    steps = 2 if engine.network.device.type == "cpu" else 8
    plain = replace(WORKLOADS["worked"], length=8, full_passes=steps, text_only_passes=steps)
    cached = replace(plain, cache="fast-dllm", max_tiles=0)
    items = [replace(plain, media=(384, 200)), cached, replace(cached, text_rows=70)]
    # Whatever memory is free, every path must pack its rounds alike to be compared row by row.
    engine.scheduler.memory_for_items, engine.scheduler.pool.most_rows = math.inf, 4096
    rounds = []
    with engine.network.backbone.head.register_forward_hook(
        lambda _head, _inputs, logits: rounds.append(logits.to("cpu", torch.float32, copy=True))
    ):
        drain(engine, [make_job(item, engine.network, seed) for seed, item in enumerate(items)])
    return torch.cat(rounds).numpy()


def charts(count: int) -> list[dict[str, Any]]:
    """Records for the demo model, with one right answer each, so that rounding decides none."""
    rng, kinds = Random("doctor"), cycle(CHART_QUESTIONS)
    records: list[dict[str, Any]] = []
    while len(records) < count:
        chart = Chart.random(rng)
        exchange = chart.ask(next(kinds), rng)
        if isinstance(exchange.reference, str):
            asked = {"question": exchange.question, "reference": exchange.reference}
            records.append({"image": chart.draw(256), **asked})
    return records


def _demo_answers(path: Path) -> list[str]:
    records = charts(CHARTS)
    with Model("demo", device=path.device, dtype=path.dtype, **asdict(path.tuning)) as model:
        answers = [str(result.get("answer")) for result in model.answer(records)]
    # Agreeing with float32 would prove nothing on a device that got float32 wrong too.
    right = [each["reference"] in answer for each, answer in zip(records, answers, strict=True)]
    if np.mean(right) < 0.8:
        raise LownError(f"The demo model got only {sum(right)} of {CHARTS} charts right.")
    return answers
