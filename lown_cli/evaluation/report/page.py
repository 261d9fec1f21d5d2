"""Writes the page: its data, script and style in one file."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from tqdm import tqdm

from lown_cli.evaluation.report.content import describe_runs, gather
from lown_cli.evaluation.report.thumbnails import thumbnails
from lown_cli.evaluation.scoring import Scorer
from lown_cli.results.files import document


def _is_report(start: bytes) -> bool:
    return start.lower().startswith(b"<!doctype html") and b"<title>lown" in start


def write_report(paths: Sequence[Path], out: Path, scorer: Scorer, with_thumbnails: int) -> int:
    """Returns the number of items."""
    runs, items = gather(paths, scorer)
    pictured = tqdm(items[:with_thumbnails], "Thumbnails", leave=False, disable=None)
    data = {
        "runs": describe_runs(runs, items, scorer.metric),
        "items": [
            [item.rank(), item.id, item.question, item.references, item.cells] for item in items
        ],
        "thumbnails": [
            [url for path in item.media for url in thumbnails(path, item.is_video)]
            for item in pictured
        ],
    }
    assets = files(__package__) / "assets"
    page = Template((assets / "page.html").read_text("utf-8")).substitute(
        style=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
        # With no "<" left, no text can close the element. The script sets text only as text.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    with document(out, "a report", _is_report) as file:
        file.write(page.encode())
    return len(items)
