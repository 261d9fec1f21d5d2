"""A command whose help groups its options by job, with each method's own under that method."""

from collections import defaultdict
from typing import Any

import click

from lown_cli.options import Option, flag, options_of
from lown_cli.settings.catalog import CHOOSERS, METHOD_OPTIONS

# Headings, in the order shown. Any other comes after "Common".
GROUPS = (
    "Common",
    "Sidecars",
    "Records",
    "The answer",
    "Clips",
    "Output",
    "Faster, with other answers",
    "Device",
    "Methods",
)


class Flag(click.Option):
    def __init__(self, *args: Any, group: str = "Common", **details: Any) -> None:
        super().__init__(*args, **details)
        self.group = group


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = defaultdict(list)
        for param in self.get_params(ctx):
            row = param.get_help_record(ctx) if isinstance(param, click.Option) else None
            if row and param.name not in METHOD_OPTIONS:
                groups[getattr(param, "group", "Common")].append(row)
        for group in sorted(groups, key=lambda name: GROUPS.index(name) if name in GROUPS else 0.5):
            with formatter.section(group):
                formatter.write_dl(groups[group])
        for kind, chooser in CHOOSERS.items():
            for name, method in chooser.methods.items():
                if any(param.name == kind for param in self.params) and name != "none":
                    _write_method(formatter, f"{flag(kind)} {name}", method)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Click gathers each repeated option by itself, and forgets how two were interleaved.
        ctx.meta["order"] = [param.name for param in self.make_parser(ctx).parse_args([*args])[2]]
        return super().parse_args(ctx, args)


def _write_method(formatter: click.HelpFormatter, title: str, method: type) -> None:
    with formatter.section(title):
        formatter.write_text((method.__doc__ or "").strip().partition("\n")[0])
        if own := options_of(method):
            formatter.write_dl(
                [
                    (f"{flag(name)} {metavar(option)}", described(option))
                    for name, option in own.items()
                ]
            )


def metavar(option: Option) -> str:
    if option.choices:
        return f"[{'|'.join(option.choices)}]"
    return option.metavar or {int: "N", float: "X", bool: ""}.get(option.kind, "TEXT")


def described(option: Option) -> str:
    default = option.default
    if default is None or default is False or default == ():
        return option.help
    return f"{option.help} [default: {f'{default:.3g}' if type(default) is float else default}]"
