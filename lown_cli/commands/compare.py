"""`lown compare`."""

import json
from pathlib import Path
from typing import Any

import click

from lown_cli.commands import flags as shared
from lown_cli.commands.help import GroupedCommand
from lown_cli.evaluation.methods import EVERY_METHOD, parse_method, parse_sweep
from lown_cli.settings.catalog import TASK_OPTIONS
from lown_cli.terminal import print_table, printable

COLUMNS = {
    "setting": ("Setting", "{}"),
    "score": ("Score", "{:.1%}"),
    "difference_interval": ("Gain, 95% interval", "{0[0]:+.1%} to {0[1]:+.1%}"),
    "relative_quality": ("Relative", "{:.1f}"),
    "full_passes": ("FULL", "{:.1f}"),
    "flops_ratio": ("FLOPs", "{:.3f}"),
    "time_ratio": ("Time", "{:.3f}"),
    "p95_seconds": ("p95 s", "{:.3g}"),
    "failed": ("Failed", "{:,}"),
}
AVERAGE_COLUMNS = {
    **{key: COLUMNS[key] for key in ("setting", "relative_quality")},
    "capped_relative_quality": ("Capped at 100", "{:.1f}"),
    **{key: COLUMNS[key] for key in ("flops_ratio", "time_ratio")},
}


@click.command(cls=GroupedCommand)
@click.argument("inputs", nargs=-1, required=True, type=shared.INPUT)
@click.option(
    "--setting",
    multiple=True,
    help='A decoder and its options, such as "lown cache=fast-dllm". Repeatable. [default: lown]',
)
@click.option("--all", "every_method", is_flag=True, help="Run every method.")
@click.option(
    "--rival",
    multiple=True,
    help='A sweep, such as "periodic period=2,3,4". Its cheapest setting that uses at least '
    "LOWN's FLOPs is shown. Repeatable.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="lown-compare",
    show_default=True,
    help="The folder for each setting's results, which a later run resumes.",
)
@click.option("--overwrite", is_flag=True, help="Run again what the folder already holds.")
@shared.scoring_flags
@shared.json_flag
@shared.model_flag("llada-v")
@shared.answer_flags
@shared.loading_flags
@shared.media_root_flag
def compare(inputs: tuple[Path, ...], **flags: Any) -> None:
    """Compare settings' quality and cost on the same records.

    The plain baseline always runs. Without references, the score is agreement with it. Method
    options, such as --cache, apply to every other setting.
    """
    options = shared.answer_options(flags)
    task = {name: options.pop(name) for name in TASK_OPTIONS if name in options}
    texts = [*(EVERY_METHOD if flags["every_method"] else ()), *flags["setting"]] or [""]
    methods = [parse_method(text, options) for text in texts]
    rivals = [parse_sweep(text, options) for text in flags["rival"]]

    from lown_cli.inputs.collection import Collection

    for source in inputs:
        if not Collection([source]).can_reread:
            raise click.UsageError(
                f"{source} is read once for each setting, so it cannot be a pipe."
            )
        _ = Collection([source]).first

    from lown_cli.commands.run import open_model
    from lown_cli.evaluation.compare import Comparison
    from lown_cli.evaluation.scoring import Scorer

    scorer = Scorer(flags["metric"], flags["reference_key"])
    with open_model(flags) as model:
        comparison = Comparison(
            model, task, scorer, flags["out"], flags["media_root"], flags["overwrite"]
        )
        report = comparison.run(inputs, methods, rivals)
    if flags["as_json"]:
        click.echo(json.dumps(report, indent=1))
    else:
        _print(report, inputs)
    click.get_current_context().exit(1 if any(row["failed"] for row in report["results"]) else 0)


def _print(report: dict[str, Any], inputs: tuple[Path, ...]) -> None:
    for source in inputs:
        rows = [row for row in report["results"] if row["input"] == str(source)]
        title = (
            f"{source}: {rows[0]['items']:,} items, model {report['model']}, by {rows[0]['metric']}"
        )
        click.echo(printable(title))
        print_table(COLUMNS, rows)
    if len(inputs) > 1:
        click.echo(f"Averages over {len(inputs)} inputs")
        print_table(AVERAGE_COLUMNS, report["averages"])
