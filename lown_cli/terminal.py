"""Messages and tables. Users' and models' text is shown, never obeyed."""

import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(printable(message), file=sys.stderr)


def print_table(columns: Mapping[str, tuple[str, str]], rows: Iterable[Mapping[str, Any]]) -> None:
    """To standard output. `columns` gives each key's title and format. Piped, it is Markdown."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    is_terminal = sys.stdout.isatty()
    table = Table(box=box.SIMPLE_HEAD if is_terminal else box.MARKDOWN)
    for title, form in columns.values():
        table.add_column(title, justify="left" if form == "{}" else "right", overflow="fold")
    for row in rows:
        cells = (
            "" if row[key] is None else form.format(row[key]) for key, (_, form) in columns.items()
        )
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console(width=None if is_terminal else 1000).print(table)


def figure(value: float) -> str:
    """Three significant digits, and never an exponent for a large number."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("seconds", 1))
    return f"{figure(seconds / size)} {name}"
