"""Finds the file that a record names."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from lown_cli.errors import RecordError
from lown_cli.media.source import Source


def find_file(name: str, root: Path) -> Source:
    if re.match(r"\s*[a-z][a-z0-9+]*://", name, re.IGNORECASE):
        raise RecordError(
            "URL",
            f"{name:.200} is a URL, and nothing is fetched. Download it first: "
            "img2dataset does that for a whole list, and lown reads what it writes.",
        )
    path = root / (os.path.expanduser(name) if name.startswith("~/") else name)
    try:
        try:
            return Source(path, status=path.stat())
        except FileNotFoundError:
            meant = _spelt_otherwise(root / name.strip())
            return Source(meant, status=meant.stat())
    except FileNotFoundError:
        hint = f" Relative paths start from {root}: see --media-root." * (not os.path.isabs(name))
        hint += " Use / between folders, not a backslash." * ("\\" in name)
        raise RecordError("missing file", f"There is no such file as {path}.{hint}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise RecordError("unreadable file", f"Cannot read {path!s:.300}: {reason}.") from error


def _spelt_otherwise(path: Path) -> Path:
    """An accent is one character on some systems and two on others. A lone match is the file."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    folder = _spelt_otherwise(path.parent)
    names = _accented_names(folder, folder.stat().st_mtime_ns).get(_composed(path.name), [])
    return folder / (names[0] if len(names) == 1 else path.name)


@lru_cache(maxsize=16)
def _accented_names(folder: Path, _changed: int) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in os.listdir(folder):
        if not name.isascii():
            names[_composed(name)].append(name)
    return names


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
