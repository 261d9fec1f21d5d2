"""`lown score`."""

import json
from pathlib import Path
from statistics import fmean

import click

from lown_cli.commands.flags import EXISTING_FILE, json_flag, scoring_flags
from lown_cli.errors import LownError
from lown_cli.terminal import say

FAILURES_SHOWN = 5


@click.command()
@click.argument("results", type=EXISTING_FILE)
@scoring_flags
@json_flag
def score(results: Path, metric: str, reference_key: str, as_json: bool) -> None:
    """Score results against each record's reference, from 0 to 1. Failed items count as wrong."""
    from lown_cli.evaluation.scoring import Scorer
    from lown_cli.results.lines import read_results
    from lown_cli.results.result import error_of

    scorer, has_references = Scorer(metric, reference_key), False
    scores, errors = [], []
    for result in read_results(results):
        scores.append(scorer.score(result))
        has_references = has_references or bool(scorer.references(result))
        if error := error_of(result):
            errors.append(error)
    if not has_references:
        raise LownError(f"No record in {results} has a {reference_key!r}. See --reference-key.")
    scored = [value for value in scores if value is not None]
    if as_json:
        click.echo(json.dumps({"metric": metric, "score": fmean(scored), "items": len(scored)}))
    else:
        click.echo(
            f"{metric}: {fmean(scored):.4f} on {len(scored):,} items, {len(errors):,} failed"
        )
    if errors:
        say(f"{len(errors):,} failed, and count as wrong:")
    for error in errors[:FAILURES_SHOWN]:
        say(f"  {error}")
    if unscored := len(scores) - len(scored):
        say(f"{unscored:,} answers have no {reference_key!r}, and are left out.")
