"""`lown compare`."""

import json
import shlex
import sys
from contextlib import closing, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lown_cli.commands import flags as shared
from lown_cli.commands.help import GroupedCommand
from lown_cli.commands.scoring_flags import scoring_flags
from lown_cli.engine.tuning import Tuning
from lown_cli.evaluation.methods import (
    EIGHT_BIT,
    EVERY_METHOD,
    Method,
    as_flags,
    eight_bit_of,
    label,
    parse_method,
    parse_sweep,
    with_task,
)
from lown_cli.options import Option, build
from lown_cli.settings.catalog import TASK_OPTIONS
from lown_cli.settings.loading import MODEL_OPTIONS
from lown_cli.terminal import print_table, printable

if TYPE_CHECKING:
    from lown_cli.api import Model

COLUMNS = {
    "setting": ("Setting", "{}"),
    "score": ("Score", "{:.1%}"),
    "difference_interval": ("Gain, 95% interval", "{0[0]:+.1%} to {0[1]:+.1%}"),
    "relative_quality": ("Relative", "{:.1f}"),
    "full_passes": ("FULL", "{:.1f}"),
    "looks": ("Looks", "{:.1f}"),
    "flops_ratio": ("FLOPs", "{:.3f}"),
    "time_ratio": ("Time", "{:.3f}"),
    "media_time_ratio": ("Media", "{:.3f}"),
    "p95_seconds": ("p95 s", "{:.3g}"),
    "failed": ("Failed", "{:,}"),
}
AVERAGE_COLUMNS = {
    **{key: COLUMNS[key] for key in ("setting", "relative_quality")},
    "capped_relative_quality": ("Capped at 100", "{:.1f}"),
    **{key: COLUMNS[key] for key in ("flops_ratio", "time_ratio")},
}
_TOLERANCE = Option(float, low=0.0001, high=1)
SIMILARITY_NOTE = (
    "With no references, the score is similarity to the baseline's answers (ROUGE-L). It shows how "
    "much the wording changes, not which answer is right: read them with `lown report`."
)


@click.command(cls=GroupedCommand)
@click.argument("inputs", nargs=-1, required=True, type=shared.INPUT)
@click.option(
    "--setting",
    multiple=True,
    help='A decoder and its options, such as "lown cache=fast-dllm" or "lown int8 max-looks=2". '
    "Repeatable. [default: lown]",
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
@click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Use each input's first N records."
)
@click.option(
    "--tolerance",
    type=float,
    callback=lambda _context, _param, value: _TOLERANCE.check("--tolerance", value),
    default=0.05,
    show_default=True,
    metavar="X",
    help="How much of the score, from 0 to 1, the recommended setting may lose.",
)
@scoring_flags
@shared.json_flag
@shared.model_flag("llada-v")
@shared.answer_flags
@shared.loading_flags
@shared.media_root_flag
def compare(inputs: tuple[Path, ...], **flags: Any) -> None:
    """Compare settings' quality and cost on the same records, and recommend one.

    INPUTS are those of `lown answer`, and each gets a table. The plain baseline always runs.
    Without references, the score is similarity to its answers. Method options, such as --cache,
    --int8 or --max-tiles, apply to every other setting.
    """
    # Whatever Ray, a library or a user's rule prints must not land in the tables or the JSON.
    with redirect_stdout(sys.stderr):
        report = _compare(inputs, flags)
    if flags["as_json"]:
        click.echo(json.dumps(report, indent=1))
    else:
        _print(report)
    click.get_current_context().exit(1 if any(row["failed"] for row in report["results"]) else 0)


def _compare(inputs: tuple[Path, ...], flags: dict[str, Any]) -> dict[str, Any]:
    options = shared.answer_options(flags) | {name: True for name in EIGHT_BIT if flags[name]}
    task = {name: options.pop(name) for name in TASK_OPTIONS if name in options}
    texts = [*(EVERY_METHOD if flags["every_method"] else ()), *flags["setting"]] or [""]
    methods = [parse_method(text, options) for text in texts]
    rivals = [parse_sweep(text, options) for text in flags["rival"]]

    from lown_cli.evaluation.scoring import Scorer
    from lown_cli.evaluation.subjects import subjects_of

    scorer = Scorer(flags["metric"], flags["reference_key"])
    subjects = subjects_of(inputs, flags["media_root"])
    for subject in subjects:
        subject.check(scorer, flags["limit"])

    from lown_cli.commands.run import open_model
    from lown_cli.evaluation.compare import Comparison
    from lown_cli.evaluation.verdict import verdict

    comparison = Comparison(
        partial(open_model, flags),
        subjects,
        task,
        scorer,
        flags["out"],
        flags["limit"],
        flags["overwrite"],
    )
    with closing(comparison):
        _check_device(
            comparison.model, [*methods, *(each for sweep in rivals for each in sweep)], flags
        )
        report, candidates = comparison.run(methods, rivals)
    best, reason = verdict(candidates, flags["tolerance"])
    recommended = best and {"setting": label(best), "flags": _flags_for(best, task, flags)}
    return report | {"tolerance": flags["tolerance"], "verdict": reason, "recommended": recommended}


def _check_device(model: "Model", methods: list[Method], flags: dict[str, Any]) -> None:
    """8-bit settings run last, so a device that cannot run them is refused now."""
    from lown_cli.engine.start import check_tuning
    from lown_cli.models.placement import choose_device

    for method in methods:
        tuning = build(Tuning, shared.model_keywords(flags) | eight_bit_of(method))
        # A cluster's cards are not this machine's.
        if tuning.eight_bit and not flags["ray"]:
            check_tuning(tuning, choose_device(flags["device"]), model.settings({}).dtype)


def _flags_for(method: Method, task: Method, flags: dict[str, Any]) -> list[str]:
    """All that `lown answer` needs, besides the inputs, to give this setting's answers."""
    loading = {name: flags[name] for name in ("model", *MODEL_OPTIONS) if name not in EIGHT_BIT}
    return as_flags(
        method | with_task(method, task) | loading | {"media_root": flags["media_root"]}
    )


def _print(report: dict[str, Any]) -> None:
    tables: dict[str, list[dict[str, Any]]] = {}
    for row in report["results"]:
        tables.setdefault(row["input"], []).append(row)
    for source, rows in tables.items():
        title = (
            f"{source}: {rows[0]['items']:,} items, model {report['model']}, by {rows[0]['metric']}"
        )
        click.echo(printable(title))
        tells = {
            "looks": any(row["looks"] != row["full_passes"] for row in rows),
            "media_time_ratio": any("key-frames" in row["setting"].split() for row in rows),
        }
        print_table({key: form for key, form in COLUMNS.items() if tells.get(key, True)}, rows)
    if len(tables) > 1:
        click.echo(f"Averages over {len(tables)} inputs")
        print_table(AVERAGE_COLUMNS, report["averages"])
    if any(row["metric"] == "similarity" for row in report["results"]):
        click.echo(SIMILARITY_NOTE)
    click.echo(printable(report["verdict"]))
    if recommended := report["recommended"]:
        click.echo(
            "The flags for `lown answer`:\n  " + " ".join(map(_quoted, recommended["flags"]))
        )


def _quoted(word: str) -> str:
    """For a shell. In $'...', it reads escapes back into what a terminal must not be sent."""
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + printable(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"
