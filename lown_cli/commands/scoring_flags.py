"""The flags that say how answers are scored."""

import click

from lown_cli.commands.flags import grouped, together
from lown_cli.evaluation.metrics import METRICS

scoring_flags = together(
    [
        grouped(
            "--metric",
            type=click.Choice(list(METRICS)),
            help="[default: choice for answers made with --choice, else contains]",
        ),
        grouped(
            "--reference-key",
            metavar="KEY",
            help="The records' key that holds the reference, or a list of them. a.b is a nested "
            "key. [default: reference]",
        ),
    ]
)
