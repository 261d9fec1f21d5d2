"""`lown export`."""

from pathlib import Path

import click

from lown_cli.commands.flags import EXISTING_FILE, NEW_FILE
from lown_cli.results.captions import FORMATS, export_captions
from lown_cli.terminal import say


@click.command()
@click.argument("results", type=EXISTING_FILE)
@click.option("--format", "benchmark", required=True, type=click.Choice(list(FORMATS)))
@click.option("--out", required=True, type=NEW_FILE, help="The file to write or replace.")
def export(results: Path, benchmark: str, out: Path) -> None:
    """Export captions for CapArena or DeCapBench."""
    count = export_captions(results, benchmark, out)
    say(f"Wrote {count:,} captions to {out}.")
