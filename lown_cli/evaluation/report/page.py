"""Writes the page: its data, pictures, script and style in one file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from lown_cli.evaluation.folder import INDEX
from lown_cli.evaluation.measures import SIMILARITY
from lown_cli.evaluation.report.content import DOUBTFUL_BELOW, describe, rows_of
from lown_cli.evaluation.report.finder import Finder
from lown_cli.evaluation.report.groups import grouped
from lown_cli.evaluation.report.pictures import Gallery
from lown_cli.evaluation.report.runs import Run
from lown_cli.evaluation.scoring import Scorer
from lown_cli.results.files import document
from lown_cli.results.lines import UNUSED_SUFFIX

SCRIPTS = ("common.js", "summary.js", "viewer.js", "items.js")


@dataclass(frozen=True)
class Pictures:
    items: int
    megabytes: int
    media_root: Path | None


def _is_report(start: bytes) -> bool:
    return start.lower().startswith(b"<!doctype html") and b"<title>lown" in start


def write_report(paths: Sequence[Path], out: Path, scorer: Scorer, pictures: Pictures) -> list[str]:
    """Returns what to tell the user."""
    # A shell's * brings along the files of set-aside answers, and a comparison's index.
    others = {path for path in paths if path.name.endswith(UNUSED_SUFFIX) or path.name == INDEX}
    wanted = [path for path in dict.fromkeys(paths) if path not in others]
    paths = wanted or paths
    with document(out, "a report", _is_report) as file:
        runs = [Run(path, scorer) for path in paths]
        if scorer.key and all(run.measures.metric == SIMILARITY for run in runs):
            raise scorer.no_references(", ".join(map(str, paths)))
        groups = grouped(runs)
        rows = rows_of(groups)
        folders = [path.absolute().parent for path in paths]
        roots = [
            *filter(None, [pictures.media_root]),
            *folders,
            *(each.parent for each in folders),
            Path(),
        ]
        gallery = Gallery(Finder(roots), pictures.megabytes * 2**20)
        pictured = gallery.fill([row.shown for row in rows[: pictures.items]])
        data = {
            "groups": list(map(describe, groups)),
            "items": [row.data for row in rows],
            "pictured": pictured,
            "pictures": gallery.entries,
        }
        file.write(_page(data, gallery).encode())
    made = sum(any(place is not None for place in places) for places in pictured)
    notes = [f"Wrote {out}: {len(rows):,} items, {made:,} with thumbnails."]
    notes += dict.fromkeys(run.measures.note for run in runs if run.measures.note)
    if gallery.missing:
        notes.append(
            f"{gallery.missing:,} pictures or clips are gone or have changed. If they have moved, "
            "give --media-root."
        )
    if gallery.left_small:
        notes.append(
            f"{gallery.left_small:,} are embedded only small, and enlarge from their files. "
            "See --picture-megabytes."
        )
    return notes


def _page(data: object, gallery: Gallery) -> str:
    assets = files(__package__) / "assets"
    return Template((assets / "page.html").read_text("utf-8")).substitute(
        doubt=DOUBTFUL_BELOW,
        style=(assets / "page.css").read_text("utf-8"),
        script="".join((assets / name).read_text("utf-8") for name in SCRIPTS),
        # With no "<" left, no text can close the element. The script sets text only as text.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        # Apart from the data, so that they are read only when they are opened.
        large="".join(
            f'<script id="large-{place}" type="text/plain">{" ".join(urls)}</script>\n'
            for place, urls in gallery.large.items()
        ),
    )
