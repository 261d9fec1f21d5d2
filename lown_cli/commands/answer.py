"""`lown answer`, `lown caption` and `lown video`, which differ only in their defaults."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from lown_cli.commands.flags import INPUT, answer_options, decoding_flags
from lown_cli.commands.help import GroupedCommand

_inputs = click.argument("inputs", nargs=-1, type=INPUT)


@click.command(cls=GroupedCommand)
@_inputs
@decoding_flags("llada-v")
def answer(inputs: tuple[Path, ...], **flags: Any) -> None:
    """Answer each record's question.

    INPUTS are files and folders: JSONL, JSON, CSV, TSV, Parquet, WebDataset tar, pictures or
    clips. With none, JSONL is read from standard input. A record is {"image": "a.png", "question":
    "..."}. Results come one to a line, in input order.
    """
    _run(inputs, flags)


@click.command(cls=GroupedCommand)
@_inputs
@decoding_flags("llada-v")
def caption(inputs: tuple[Path, ...], **flags: Any) -> None:
    """Caption pictures and clips.

    Takes the same INPUTS as `lown answer`, and walks folders in name order. It asks --question or
    --prompt, or else for the caption of --preset sentence or detailed (the default).
    """
    _run(inputs, flags, captioning=True)


@click.command(cls=GroupedCommand)
@_inputs
@decoding_flags("vidlada")
def video(inputs: tuple[Path, ...], **flags: Any) -> None:
    """Answer questions about clips.

    Takes the same INPUTS as `lown answer`, but in a folder only the clips. Clips that come with no
    question are captioned.
    """
    _run(inputs, flags, clips_only=True)


def _run(
    inputs: tuple[Path, ...],
    flags: dict[str, Any],
    *,
    captioning: bool = False,
    clips_only: bool = False,
) -> None:
    context = click.get_current_context()
    if not inputs and sys.stdin.isatty():
        click.echo(context.get_help(), err=True)
        context.exit(2)
    stdout = sys.stdout
    # Whatever Ray, a library or a user's rule prints must not land among the results.
    with redirect_stdout(sys.stderr):
        options = answer_options(flags)

        from lown_cli.commands.run import CommandRun
        from lown_cli.inputs.collection import Collection

        expects_media = captioning or (clips_only and len(inputs) > 1)
        collection = Collection(
            inputs, flags["media_root"], expects_media=expects_media, clips_only=clips_only
        )
        captioning = collection.needs_captions(options) or captioning
        has_failures = CommandRun(collection, flags, stdout).start(options, captioning=captioning)
    context.exit(int(has_failures))
