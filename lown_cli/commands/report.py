"""`lown report`."""

from pathlib import Path

import click

from lown_cli.commands.flags import EXISTING_FILE, NEW_FILE, scoring_flags
from lown_cli.terminal import say


@click.command()
@click.argument("results", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--out", type=NEW_FILE, default="report.html", show_default=True, help="The page.")
@click.option(
    "--thumbnails",
    type=click.IntRange(min=0),
    default=2000,
    show_default=True,
    help="How many items get one, in the order shown.",
)
@scoring_flags
def report(
    results: tuple[Path, ...], out: Path, thumbnails: int, metric: str, reference_key: str
) -> None:
    """Write one offline page that shows results files side by side."""
    from lown_cli.evaluation.report.page import write_report
    from lown_cli.evaluation.scoring import Scorer

    items = write_report(results, out, Scorer(metric, reference_key), thumbnails)
    say(f"Wrote {out}: {items:,} items, the first {min(items, thumbnails):,} with thumbnails.")
