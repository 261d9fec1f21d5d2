"""`lown paper-table`."""

import json
from pathlib import Path

import click

from lown_cli.commands.flags import json_flag
from lown_cli.evaluation.paper.reported import REPORTED
from lown_cli.terminal import print_table

COLUMNS = {
    "benchmark": ("Benchmark", "{}"),
    "baseline": ("Baseline", "{:.2f}"),
    "method": ("Method", "{:.2f}"),
    "relative": ("Relative", "{:.1f}"),
    "flops_ratio": ("FLOPs", "{:.3f}"),
    "time_ratio": ("Time", "{:.3f}"),
    "paper_baseline": ("Paper: baseline", "{:.2f}"),
    "paper_lown": ("Paper: LOWN", "{:.2f}"),
    "paper_relative": ("Paper: relative", "{:.1f}"),
    "paper_flops_ratio": ("Paper: FLOPs", "{:.3f}"),
}
_RUNS = click.Path(exists=True, path_type=Path)


@click.command("paper-table")
@click.argument("baseline", type=_RUNS)
@click.argument("method", type=_RUNS)
@click.option(
    "--model",
    "family",
    default="llada-v",
    show_default=True,
    type=click.Choice(list(REPORTED)),
    help="The family that was run.",
)
@json_flag
def paper_table(baseline: Path, method: Path, family: str, as_json: bool) -> None:
    """Make the LOWN paper's table from your runs, beside its reported figures.

    BASELINE and METHOD are each a folder with lmms-eval's output, or a JSON file of scores, such as
    {"MathVista": 59.1, "CapArena": -88.67}. A folder may hold such a file as scores.json, and
    lown's own results, which give FLOPs and time.
    """
    from lown_cli.evaluation.paper import table

    made = table.paper_table(baseline, method, family)
    if as_json:
        click.echo(json.dumps(made, indent=1))
        return
    totals = {"Average": made["average"], "Capped at 100": made["capped_average"]}
    ends = [dict.fromkeys(COLUMNS) | {"benchmark": name} | row for name, row in totals.items()]
    print_table(COLUMNS, [*made["benchmarks"], *ends])
    if made["left_out"]:
        click.echo(f"The averages, the paper's too, leave out {', '.join(made['left_out'])}.")
