"""`lown samples`."""

from pathlib import Path

import click

from lown_cli.terminal import say


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--charts", default=20, show_default=True, type=click.IntRange(min=0))
@click.option("--clips", default=6, show_default=True, type=click.IntRange(min=0))
@click.option("--seed", default=0, show_default=True)
def samples(folder: Path, charts: int, clips: int, seed: int) -> None:
    """Write sample charts and clips for the demo model."""
    from lown_cli.demo.samples import write_samples

    write_samples(folder, charts, clips, seed)
    say(f"Wrote charts.jsonl, choices.jsonl and clips.jsonl in {folder}.")
