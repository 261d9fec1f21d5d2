"""`lown export`."""

from pathlib import Path

import click

from lown_cli.commands.flags import EXISTING_FILE
from lown_cli.results.exports import FORMATS
from lown_cli.terminal import say


@click.command()
@click.argument("results", type=EXISTING_FILE)
@click.option("--format", "format_", required=True, type=click.Choice(list(FORMATS)))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="The file to write. For imagefolder and webdataset, a folder.",
)
@click.option("--overwrite", is_flag=True, help="Replace a metadata.jsonl that is not a source.")
def export(results: Path, format_: str, out: Path, overwrite: bool) -> None:
    """Write results as trainers or caption benchmarks read them."""
    from lown_cli.results.exports.export import Export

    done = Export(results, out, overwrite)
    done.write(format_)
    say(f"Wrote {done.written:,} items to {out}.")
    if done.left_out:
        say(f"Left out {done.left_out.total():,}: {done.reasons}.")
        click.get_current_context().exit(1)
