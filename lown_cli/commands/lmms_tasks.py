"""`lown lmms-tasks`."""

from pathlib import Path

import click

from lown_cli.evaluation.lmms.benchmarks import BENCHMARKS
from lown_cli.evaluation.lmms.task_files import write_tasks
from lown_cli.terminal import say


@click.command("lmms-tasks")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--model",
    "family",
    default="llada-v",
    show_default=True,
    type=click.Choice(list(BENCHMARKS)),
    help="The family whose prompts to use.",
)
def lmms_tasks(folder: Path, family: str) -> None:
    """Write the LOWN paper's tasks, for lmms-eval's --include_path."""
    names = write_tasks(folder, family)
    say(f"Wrote {', '.join(names)} to {folder}.")
