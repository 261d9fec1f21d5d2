"""The `lown` command, and how each way of ending becomes an exit status."""

import gc
import os
import signal
import sys
from typing import Any

import click

from lown_cli.commands.answer import answer, caption, video
from lown_cli.commands.bench import bench
from lown_cli.commands.compare import compare
from lown_cli.commands.doctor import doctor
from lown_cli.commands.export import export
from lown_cli.commands.lmms_tasks import lmms_tasks
from lown_cli.commands.models import models
from lown_cli.commands.paper_table import paper_table
from lown_cli.commands.report import report
from lown_cli.commands.samples import samples
from lown_cli.commands.score import score
from lown_cli.errors import LownError
from lown_cli.terminal import printable


class Terminated(BaseException):
    """SIGTERM, raised like Ctrl-C so that workers and files are closed on the way out."""


def _terminate(*_: object) -> None:
    raise Terminated


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # Importing torch makes a million lasting objects. Collecting so often costs a second.
        gc.set_threshold(50_000)
        previous = signal.signal(signal.SIGTERM, _terminate)
        try:
            return super().invoke(ctx)
        except LownError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(2)
        except BrokenPipeError:
            # The reader has what it wanted. Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)
        except (KeyboardInterrupt, Terminated) as stop:
            click.echo("Stopped. A run with --out resumes when you repeat its command.", err=True)
            ctx.exit(128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT))
        finally:
            signal.signal(signal.SIGTERM, previous)


@click.group(
    cls=Commands,
    commands=[
        answer,
        video,
        caption,
        compare,
        score,
        report,
        export,
        lmms_tasks,
        paper_table,
        bench,
        doctor,
        models,
        samples,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="lown-cli")
def main() -> None:
    """Caption images and clips, and answer questions about them, with diffusion models."""
