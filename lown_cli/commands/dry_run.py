"""What `--dry-run` prints."""

from collections import Counter
from collections.abc import Iterable

from rich.console import Console

from lown_cli.commands.progress import Progress
from lown_cli.inputs.tasks import Task
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.results.output import Output
from lown_cli.results.result import Outcome
from lown_cli.results.summary import Summary, plain_table
from lown_cli.runtime.dry_run import DryRun
from lown_cli.terminal import figure, say


def dry_run(
    checkpoint: Checkpoint,
    work: Iterable[Task | Outcome],
    output: Output,
    summary: Summary,
    progress: Progress,
) -> None:
    """Writes the failures to `output`, and all else to standard error."""
    run, totals, largest = DryRun(checkpoint), Counter[str](), 0
    for each in run.run(work):
        if isinstance(each, Outcome):
            output.write(each)
            summary.add(each)
        else:
            if not totals:
                say("The first prompt, as the model would get it:")
                for line in run.show(each).split("\n"):
                    say(f"  {line}".rstrip())
            totals.update(rows=sum(each.visual_rows), flops=each.most_flops)
            largest = max(largest, sum(each.visual_rows))
            summary.items += 1
        progress.update()
    rows = [
        ("Items", f"{summary.items:,}"),
        ("Would fail", f"{summary.failures.total():,}"),
        *((f"  {cause}", f"{count:,}") for cause, count in summary.failures.most_common()),
        ("Visual rows", f"{totals['rows']:,}"),
        ("  in the largest item", f"{largest:,}"),
        ("TFLOPs, at most", figure(totals["flops"] / 1e12)),
        ("FLOPs, at most", f"{totals['flops']:,}"),
    ]
    Console(stderr=True).print(plain_table(rows))
