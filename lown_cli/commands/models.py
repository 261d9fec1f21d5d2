"""`lown models`."""

import click

from lown_cli.models.catalog import DEMO_FOLDER, PUBLISHED
from lown_cli.terminal import print_table


@click.command()
def models() -> None:
    """List the known models, and which are downloaded."""
    from lown_cli.models.hub import is_downloaded

    rows = [
        (
            name,
            "images, video" if model.family.takes_video else "images",
            f"{model.gigabytes} GB",
            "yes" if is_downloaded(model.repo, model.revision) else "no",
            model.repo,
        )
        for name, model in PUBLISHED.items()
    ]
    size = sum(path.stat().st_size for path in DEMO_FOLDER.iterdir())
    rows.append(("demo", "images, video", f"{size / 1e6:.1f} MB", "yes", "bundled"))
    titles = ("Model", "Takes", "Size", "Downloaded", "Source")
    print_table(
        {title: (title, "{}") for title in titles},
        [dict(zip(titles, row, strict=True)) for row in rows],
    )
