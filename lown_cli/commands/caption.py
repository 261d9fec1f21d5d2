"""`lown caption`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lown_cli.commands.flags import answer_options, decoding_flags
from lown_cli.commands.help import GroupedCommand
from lown_cli.errors import LownError
from lown_cli.settings.presets import PRESETS
from lown_cli.terminal import say

if TYPE_CHECKING:
    from lown_cli.inputs.records import Entry
    from lown_cli.results.sidecars import Sidecars


@click.command(cls=GroupedCommand)
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--sidecar", is_flag=True, help="Also write NAME.txt; skip files that have one.")
@click.option("--sidecar-before", default="", help="Text to put before each sidecar's caption.")
@click.option("--sidecar-after", default="", help="Text to put after it.")
@click.option("--sidecar-replace", is_flag=True, help="Replace sidecars that exist.")
@decoding_flags("llada-v")
def caption(
    paths: tuple[Path, ...],
    sidecar: bool,
    sidecar_before: str,
    sidecar_after: str,
    sidecar_replace: bool,
    **flags: Any,
) -> None:
    """Caption images and clips, walking folders in name order.

    Asks --question, or for the caption of --preset sentence or detailed (the default).
    """
    sidecars = None
    if sidecar:
        from lown_cli.results.sidecars import Sidecars

        sidecars = Sidecars(sidecar_before, sidecar_after, replace=sidecar_replace)
    elif sidecar_before or sidecar_after or sidecar_replace:
        raise click.UsageError("The --sidecar-... options need --sidecar.")
    caption_paths(paths, flags, sidecars=sidecars)


def caption_paths(
    paths: Sequence[Path],
    flags: dict[str, Any],
    *,
    sidecars: "Sidecars | None" = None,
    clips_only: bool = False,
) -> None:
    options = answer_options(flags)
    preset, has_question = options.get("preset"), "question" in options
    if preset and not has_question and not PRESETS[preset].caption:
        raise click.UsageError(f"--preset {preset} needs --question.")
    if "question_key" in options:
        raise click.UsageError("--question-key is for JSONL input.")

    from lown_cli.inputs.folders import caption_entries

    def entries() -> "Iterator[Entry]":
        return caption_entries(paths, preset, has_question=has_question, clips_only=clips_only)

    if next(entries(), None) is None:
        kinds = "clips" if clips_only else "images or clips"
        raise LownError(f"Found no {kinds} in {', '.join(map(str, paths))}.")

    from lown_cli.commands.run import check_output_is_not, decode

    for path in paths:
        check_output_is_not(path, flags)
    summary = decode(
        entries(),
        flags,
        options,
        media_root=Path(),
        count_entries=lambda: None if sidecars else sum(1 for _ in entries()),
        # A question about clips is a question, with a question's usual length.
        captioning=not (clips_only and has_question),
        sidecars=sidecars,
    )
    if sidecars and sidecars.skipped:
        say(f"Skipped {sidecars.skipped:,} that have a sidecar. --sidecar-replace redoes them.")
    if sidecars and sidecars.long_named:
        say(f"{sidecars.long_named:,} files share a name, so have sidecars like a.jpg.txt.")
    click.get_current_context().exit(1 if summary.failures else 0)
