"""The options that say how a model is opened, and where it runs."""

from dataclasses import dataclass

from lown_cli.engine.tuning import Tuning
from lown_cli.models.catalog import FAMILIES
from lown_cli.models.config import DTYPE_BYTES
from lown_cli.options import option, options_of


@dataclass(frozen=True)
class Placement:
    device: str | None = option(None, "cpu, cuda or cuda:N. [default: CUDA if present]")
    dtype: str | None = option(
        None,
        "[default: the checkpoint's on CUDA; on a CPU float32 if it fits, else bfloat16]",
        choices=tuple(DTYPE_BYTES),
    )


@dataclass(frozen=True)
class Loading(Placement):
    family: str | None = option(
        None,
        "Run the checkpoint as this family. [default: by its config, and then by its name]",
        choices=tuple(FAMILIES),
    )
    workers: int | None = option(
        None, "Engines to run, one for each GPU. [default: 1; with --ray, the cluster's GPUs]"
    )
    ray: str | None = option(None, "Run the engines on this Ray cluster.", metavar="ADDRESS")


# The keywords of `Model`.
MODEL_OPTIONS = options_of(Loading) | options_of(Tuning)
