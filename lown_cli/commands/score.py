"""`lown score`."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from lown_cli.commands.flags import EXISTING_FILE, json_flag
from lown_cli.commands.scoring_flags import scoring_flags
from lown_cli.errors import LownError
from lown_cli.terminal import print_table, say

FAILURES_SHOWN = 5


@click.command()
@click.argument("results", type=EXISTING_FILE)
@scoring_flags
@click.option("--by", metavar="KEY", help="Also score each value of this key of the records.")
@json_flag
def score(
    results: Path, metric: str | None, reference_key: str | None, by: str | None, as_json: bool
) -> None:
    """Score results against each record's reference, from 0 to 1. Failed items count as wrong."""
    from lown_cli.evaluation.folder import provenance
    from lown_cli.evaluation.references import values_at
    from lown_cli.evaluation.scoring import Scorer, Scoresheet
    from lown_cli.results.lines import read_results
    from lown_cli.results.result import error_of, question_of

    scorer = provenance(results, Scorer(metric, reference_key)).scorer
    sheet, errors, kinds = Scoresheet(scorer), [], []
    for result in read_results(results):
        sheet.add(result)
        if error := error_of(result):
            errors.append(error)
        if by:
            kinds.append(
                [question_of(result)] if by == "question" else values_at(result["input"], by)
            )
    if not sheet.has_references:
        raise scorer.no_references(results)
    if by and not any(kinds):
        raise LownError(f"No record in {results} has a {by!r:.60}. See --by.")
    scores = sheet.scores()
    scored = [value for value in scores if value is not None]
    found = {"metric": sheet.metric, "score": fmean(scored), "items": len(scored)}
    parts = _broken_down(scores, kinds) if by else {}
    if as_json:
        click.echo(json.dumps(found | parts))
    else:
        click.echo(
            f"{sheet.metric}: {fmean(scored):.4f} on {len(scored):,} items, {len(errors):,} failed"
        )
    if parts and not as_json:
        columns = {
            "value": ("Value", "{}"),
            "score": ("Score", "{:.4f}"),
            "items": ("Items", "{:,}"),
        }
        print_table(columns, parts["groups"])
        click.echo(f"Mean of the {len(parts['groups']):,} groups: {parts['mean_of_groups']:.4f}")
    if errors:
        say(f"{len(errors):,} failed, and count as wrong:")
    for error in errors[:FAILURES_SHOWN]:
        say(f"  {error}")
    if sheet.note:
        say(sheet.note)
    if unscored := len(scores) - len(scored):
        say(f"{unscored:,} answers have no {scorer.key or 'reference'!r}, and are left out.")


def _broken_down(scores: list[float | None], kinds: list[list[str]]) -> dict[str, Any]:
    """A record with a list of values counts under each."""
    members = defaultdict(list)
    for score, values in zip(scores, kinds, strict=True):
        if score is not None:
            for value in set(values) or ["(none)"]:
                members[value].append(score)
    groups = [
        {"value": value, "score": fmean(own), "items": len(own)}
        for value, own in sorted(members.items())
    ]
    return {"groups": groups, "mean_of_groups": fmean(map(fmean, members.values()))}
