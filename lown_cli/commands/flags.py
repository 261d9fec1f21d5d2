"""The options that several commands share."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from lown_cli.evaluation.metrics import METRICS
from lown_cli.models.catalog import PUBLISHED
from lown_cli.options import ATTENTION_KERNELS, DTYPES, OPTIONS, Option, check_options, flag

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
MODEL_FLAGS = ("device", "dtype", "batch_size", "attention", "compile", "fp8", "workers", "ray")


def together(decorators: Iterable[Decorator]) -> Decorator:
    listed = list(decorators)

    def apply(command: Command) -> Command:
        for decorator in reversed(listed):
            command = decorator(command)
        return command

    return apply


def _answer_flag(name: str, option: Option) -> Decorator:
    kind = click.Choice(option.choices) if option.choices else option.kind
    if option.kind is list:
        return click.option(flag(name), multiple=True, callback=_typed_newlines, help=option.help)
    return click.option(flag(name), type=kind, help=option.help)


def _typed_newlines(_context: object, _option: object, texts: tuple[str, ...]) -> list[str]:
    """A shell passes '\\n' as two characters. Other backslashes, as in LaTeX, are left alone."""
    return [re.sub(r"\\n(?![a-z])", "\n", text) for text in texts]


class Shard(click.ParamType):
    name = "I/N"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[int, int]:
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", value)
        if not match or int(match[1]) >= int(match[2]):
            self.fail(f"{value!r} is not I/N with I from 0 to N - 1, such as 0/8.", param, ctx)
        return int(match[1]), int(match[2])


def model_flag(default: str) -> Decorator:
    names = [*PUBLISHED, "demo"]
    return click.option(
        "--model",
        default=default,
        show_default=True,
        shell_complete=lambda _ctx, _param, typed: [
            name for name in names if name.startswith(typed)
        ],
        help=f"{', '.join(names)}, a hub id or a folder.",
    )


answer_flags = together(_answer_flag(name, option) for name, option in OPTIONS.items())

engine_flags = together(
    [
        click.option("--device", help="cpu, cuda or cuda:N. [default: CUDA if present]"),
        click.option(
            "--dtype",
            type=click.Choice(DTYPES),
            help="[default: the checkpoint's on CUDA; on a CPU float32 if it fits, else bfloat16]",
        ),
        click.option(
            "--batch-size",
            type=click.IntRange(min=1),
            help="Items in flight. [default: as many as pay and fit]",
        ),
        click.option(
            "--attention",
            type=click.Choice(ATTENTION_KERNELS),
            default="auto",
            show_default=True,
            help="The attention kernel on CUDA.",
        ),
        click.option("--compile", is_flag=True, help="Compile the blocks, for long CUDA runs."),
        click.option(
            "--fp8", is_flag=True, help="Run the blocks' products in FP8. Changes answers."
        ),
    ]
)

worker_flags = together(
    [
        click.option(
            "--workers",
            type=click.IntRange(min=1),
            help="Engines to run, one for each GPU. [default: 1; with --ray, the cluster's GPUs]",
        ),
        click.option("--ray", metavar="ADDRESS", help="Run the engines on this Ray cluster."),
    ]
)

scoring_flags = together(
    [
        click.option(
            "--metric", type=click.Choice(list(METRICS)), default="contains", show_default=True
        ),
        click.option(
            "--reference-key",
            default="reference",
            show_default=True,
            help="The records' key that holds the reference, or a list of them.",
        ),
    ]
)

media_root_flag = click.option(
    "--media-root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where relative media paths start. [default: the input file's folder, or the current one]",
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
trace_flag = click.option("--trace", is_flag=True, help="Add each step's commits, and the tokens.")

output_flags = together(
    [
        click.option(
            "--out",
            type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
            help="Write results here, resuming what it holds. [default: standard output]",
        ),
        click.option("--overwrite", is_flag=True, help="Start the --out file again."),
        click.option(
            "--brief", is_flag=True, help="Print a readable line for each result, not JSON."
        ),
        click.option(
            "--shard",
            type=Shard(),
            default="0/1",
            help="Run part I of N of the input, counted from 0.",
        ),
        trace_flag,
    ]
)


def decoding_flags(default_model: str) -> Decorator:
    return together(
        [model_flag(default_model), answer_flags, engine_flags, worker_flags, output_flags]
    )


def answer_options(flags: dict[str, Any]) -> dict[str, Any]:
    if flags.get("brief") and flags["out"]:
        raise click.UsageError("--brief is for standard output: an --out file always holds JSON.")
    return check_options({name: flags[name] for name in OPTIONS})
