"""The flags that several commands share. Most are made from the options' own declarations."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import click

from lown_cli.commands.help import Flag, described, metavar
from lown_cli.engine.tuning import Tuning
from lown_cli.models.catalog import PUBLISHED
from lown_cli.options import Option, flag, options_of
from lown_cli.settings.catalog import METHOD_OPTIONS, OPTIONS, check_options
from lown_cli.settings.fields import literal
from lown_cli.settings.loading import MODEL_OPTIONS, Placement

type Command = Callable[..., Any]
type Decorator = Callable[[Command], Command]

INPUT = click.Path(exists=True, allow_dash=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

# Like `click.option`, with `group` for its heading in a `GroupedCommand`.
grouped = partial(click.option, cls=Flag)


def together(decorators: Iterable[Decorator]) -> Decorator:
    listed = list(decorators)

    def apply(command: Command) -> Command:
        for decorator in reversed(listed):
            command = decorator(command)
        return command

    return apply


def declared_flags(options: Mapping[str, Option], group: str = "") -> Decorator:
    """A flag that is not typed gives None. Its declaration has the default, and the check."""
    return together(
        grouped(
            flag(name),
            group=option.group or group,
            help=described(option),
            default=None,
            **_form_of(name, option),
        )
        for name, option in options.items()
    )


def _form_of(name: str, option: Option) -> dict[str, Any]:
    if option.kind is bool:
        return {"is_flag": True}
    return {
        "metavar": metavar(option),
        "multiple": option.kind is tuple,
        "shell_complete": _completing(option.choices),
        "callback": _typed_newlines if name == "stop" else None,
    }


def _completing(names: Iterable[str]) -> Callable[..., list[str]]:
    return lambda _context, _param, typed: [name for name in names if name.startswith(typed)]


def _typed_newlines(_context: object, _option: object, texts: tuple[str, ...]) -> list[str]:
    """A shell passes '\\n' as two characters. Other backslashes, as in LaTeX, are left alone."""
    return [re.sub(r"\\n(?![a-z])", "\n", text) for text in texts]


class Shard(click.ParamType):
    name = "I/N"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[int, int]:
        match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", value)
        if not match or int(match[1]) >= int(match[2]):
            self.fail(f"{value!r} is not I/N with I from 0 to N - 1, such as 0/8.", param, ctx)
        return int(match[1]), int(match[2])


def model_flag(default: str) -> Decorator:
    names = [*PUBLISHED, "demo"]
    return grouped(
        "--model",
        default=default,
        show_default=True,
        metavar="NAME",
        shell_complete=_completing(names),
        help=f"{', '.join(names)}, a hub id or a folder.",
    )


_FLAGGED = {name: option for name, option in OPTIONS.items() if option.group} | METHOD_OPTIONS
answer_flags = declared_flags(_FLAGGED)
# For commands that build an engine themselves, and for those that open a `Model`.
engine_flags = declared_flags(options_of(Placement) | options_of(Tuning), "Device")
loading_flags = declared_flags(MODEL_OPTIONS, "Device")

media_root_flag = grouped(
    "--media-root",
    group="Records",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Where relative media paths start. [default: the input file's folder, or the current one]",
)
json_flag = grouped("--json", "as_json", is_flag=True, help="Print JSON, not a table.")

output_flags = together(
    [
        grouped(
            "--out",
            type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
            help="Write results here, resuming what it holds. [default: standard output]",
        ),
        grouped("--brief", is_flag=True, help="Print a readable line for each result, not JSON."),
        grouped(
            "--limit",
            type=click.IntRange(min=1),
            metavar="N",
            help="Work on the first N records only, as a pilot.",
        ),
        grouped(
            "--dry-run",
            is_flag=True,
            help="Load no weights, write no file: list what would fail, and the most it can cost.",
        ),
        grouped("--overwrite", group="Output", is_flag=True, help="Start the --out file again."),
        grouped(
            "--shard",
            group="Output",
            type=Shard(),
            default="0/1",
            help="Run part I of N of the input, counted from 0.",
        ),
        grouped(
            "--trace", group="Output", is_flag=True, help="Add each step's commits, and the tokens."
        ),
    ]
)


_sidecar = partial(grouped, group="Sidecars")
sidecar_flags = together(
    [
        _sidecar("--sidecar", is_flag=True, help="Also write NAME.txt; skip files that have one."),
        _sidecar("--sidecar-suffix", metavar="SUFFIX", help="Another suffix, such as .caption."),
        _sidecar("--sidecar-before", default="", help="Text to put before each sidecar's caption."),
        _sidecar("--sidecar-after", default="", help="Text to put after it."),
        _sidecar("--sidecar-replace", is_flag=True, help="Replace sidecars that exist."),
    ]
)


def decoding_flags(default_model: str) -> Decorator:
    return together(
        [
            model_flag(default_model),
            output_flags,
            sidecar_flags,
            answer_flags,
            media_root_flag,
            loading_flags,
        ]
    )


def answer_options(flags: dict[str, Any]) -> dict[str, Any]:
    """The options for `Model.settings` that were typed."""
    if flags.get("brief") and flags["out"]:
        raise click.UsageError("--brief is for standard output: an --out file always holds JSON.")
    options = {name: flags[name] for name in _FLAGGED}
    if options["question"] and options["prompt"]:
        # One list keeps the order in which they were typed. A question's braces are plain text.
        plain = map(literal, options.pop("question"))
        typed = {"question": plain, "prompt": iter(options["prompt"])}
        order = click.get_current_context().meta["order"]
        options["prompt"] = [next(typed[name]) for name in order if name in typed]
    return check_options(options)


def model_keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """The keywords for `Model`."""
    return {name: flags[name] for name in MODEL_OPTIONS}
