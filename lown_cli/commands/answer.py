"""`lown answer` and `lown video`."""

import sys
from pathlib import Path
from typing import Any

import click

from lown_cli.commands.caption import caption_paths
from lown_cli.commands.flags import INPUT, answer_options, decoding_flags, media_root_flag
from lown_cli.commands.help import GroupedCommand
from lown_cli.media.kinds import VIDEO_SUFFIXES

# Where /dev/stdin and a shell's <(...) live: no folder for media to be relative to.
_DESCRIPTORS = (Path("/dev"), Path("/dev/fd"))


@click.command(cls=GroupedCommand)
@click.argument("source", metavar="[INPUT]", type=INPUT, required=False)
@decoding_flags("llada-v")
@media_root_flag
def answer(source: Path | None, **flags: Any) -> None:
    """Answer each record of a JSONL file, or of standard input.

    A record is {"image": "a.png", "question": "..."}, with a list for several images, or with
    "video" for a clip. Results come one to a line, in input order.
    """
    _answer_jsonl(source, flags)


@click.command(cls=GroupedCommand)
@click.argument(
    "sources",
    metavar="[INPUT | CLIPS...]",
    nargs=-1,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)
@decoding_flags("vidlada")
@media_root_flag
def video(sources: tuple[Path, ...], **flags: Any) -> None:
    """Answer questions about clips.

    Reads JSONL as `lown answer` does. Clips or folders named directly are asked --question, or
    are captioned.
    """
    if len(sources) > 1 or any(
        source.is_dir() or source.suffix.lower() in {*VIDEO_SUFFIXES, ".gif"} for source in sources
    ):
        caption_paths(sources, flags, clips_only=True)
    else:
        _answer_jsonl(sources[0] if sources else None, flags)


def _answer_jsonl(source: Path | None, flags: dict[str, Any]) -> None:
    context = click.get_current_context()
    if source is None and sys.stdin.isatty():
        click.echo(context.get_help(), err=True)
        context.exit(2)
    options = answer_options(flags)
    path = None if str(source) == "-" else source

    from lown_cli.inputs.records import check_is_jsonl, count_records, read_entries

    is_file = path is not None and path.is_file() and path.parent not in _DESCRIPTORS
    if path and is_file:
        check_is_jsonl(path)

    from lown_cli.commands.run import check_output_is_not, decode

    check_output_is_not(path, flags)
    summary = decode(
        read_entries(path),
        flags,
        options,
        media_root=flags["media_root"] or (path.parent if path and is_file else Path()),
        count_entries=lambda: count_records(path) if path and is_file else None,
    )
    context.exit(1 if summary.failures else 0)
