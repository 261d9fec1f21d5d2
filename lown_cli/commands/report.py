"""`lown report`."""

from pathlib import Path
from typing import Any

import click

from lown_cli.commands.flags import EXISTING_FILE, NEW_FILE
from lown_cli.commands.scoring_flags import scoring_flags
from lown_cli.terminal import say


@click.command()
@click.argument("results", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--out", type=NEW_FILE, default="report.html", show_default=True, help="The page.")
@click.option(
    "--thumbnails",
    type=click.IntRange(min=0),
    default=2000,
    show_default=True,
    metavar="N",
    help="How many items get their pictures, in the order shown.",
)
@click.option(
    "--picture-megabytes",
    type=click.IntRange(min=0),
    default=50,
    show_default=True,
    metavar="N",
    help="Room in the page for enlarged pictures. The rest are read from their files.",
)
@click.option(
    "--media-root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where to look for media that has moved. [default: near the results]",
)
@scoring_flags
def report(results: tuple[Path, ...], out: Path, **flags: Any) -> None:
    """Write one offline page that shows results files side by side.

    The files of a comparison are scored as that comparison was, unless you say otherwise.
    """
    from lown_cli.evaluation.report.page import Pictures, write_report
    from lown_cli.evaluation.scoring import Scorer

    pictures = Pictures(flags["thumbnails"], flags["picture_megabytes"], flags["media_root"])
    for note in write_report(
        results, out, Scorer(flags["metric"], flags["reference_key"]), pictures
    ):
        say(note)
