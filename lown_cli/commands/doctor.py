"""`lown doctor`."""

import json
from typing import Any

import click

from lown_cli.commands.flags import declared_flags, json_flag
from lown_cli.options import build, options_of
from lown_cli.settings.loading import Placement
from lown_cli.terminal import print_table, printable

COLUMNS = {
    "path": ("Path", "{}"),
    "status": ("Status", "{}"),
    "logit_error": ("Logit error", "{:.4f}"),
    "agreement": ("Same answers", "{:.0%}"),
    "seconds": ("s/item", "{:.3f}"),
    "speedup": ("Ratio", "{:.2f}x"),
    "weights_gib": ("8B weights, GiB", "{:.1f}"),
    "fits": ("Fit", "{}"),
}


@click.command()
@declared_flags(options_of(Placement))
@json_flag
@click.pass_context
def doctor(context: click.Context, as_json: bool, **flags: Any) -> None:
    """Check this machine, and say which flags to use on it.

    Checks the default path and each faster one against float32, on a few random layers of the real
    width and on the demo model, and times them. It downloads nothing and takes a few minutes. The
    exit status is 0 if the default path is right here, and 1 if not.
    """
    from lown_cli.bench.doctor import examine
    from lown_cli.models.placement import choose_device

    placement = build(Placement, flags)
    report = examine(choose_device(placement.device), placement.dtype)
    if as_json:
        click.echo(json.dumps(report, indent=1))
    else:
        _print(report)
    context.exit(0 if report["ok"] else 1)


def _print(report: dict[str, Any]) -> None:
    click.echo("To report a bug, paste this block.\n\n```")
    for name, value in report["machine"].items():
        if value is not None:
            click.echo(printable(f"{name.replace('_', ' ')}: {value}"))
    paths = report["paths"]
    print_table(COLUMNS, [row | {"fits": "yes" if row["fits"] else "no"} for row in paths])
    for row in paths:
        if row["problem"]:
            click.echo(printable(f"{row['path']}: {row['problem']}"))
    click.echo(f"```\n\nThe default path is {'right' if report['ok'] else 'NOT right'} here.")
    same, fastest = report["flags"], report["fastest_flags"]
    if same is not None:
        click.echo(f"Flags to use: {' '.join(same) or 'none are needed'}")
    if fastest is None:
        click.echo("No path is both right and small enough to run an 8B model in the free memory.")
    elif fastest != same:
        purpose = "To run an 8B model here" if same is None else "Faster"
        click.echo(f"{purpose}, with slightly different answers: {' '.join(fastest)}")
