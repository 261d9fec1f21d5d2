"""The metadata.jsonl that the datasets library reads beside a folder of pictures."""

import filecmp
import os
import re
import shutil
from pathlib import Path
from typing import Any

from lown_cli import exact_json
from lown_cli.errors import LownError
from lown_cli.media.source import Source
from lown_cli.results.exports.export import Export, suffix_of
from lown_cli.results.files import check_replaceable, draft_of, real_path, replacing, writing
from lown_cli.results.lines import read_results
from lown_cli.results.result import question_of


def imagefolder(export: Export) -> None:
    """Media from outside the folder, or from inside another file, is copied into it."""
    out = export.out if export.out.suffix == ".jsonl" else export.out / "metadata.jsonl"
    check_replaceable(out, "imagefolder's metadata", re.compile(rb'\W*\{.*"file_names?"').match)
    questions, most_media, was_read = set[str](), 1, False
    for result in read_results(export.results):
        questions.update([question_of(result)] * (len(questions) < 2))
        most_media = max(most_media, len(result.get("media", ())))  # type: ignore[arg-type]
        was_read |= isinstance(result["input"], dict) and "file_name" in result["input"]
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        folder = real_path(out.parent)
        if (folder / "metadata.csv").exists():
            raise LownError(
                f"{folder} has a metadata.csv, and the two would clash. Give another --out."
            )
        with replacing(out := real_path(out)) as file:
            for answer, sources in export.captions():
                names = [_name_in(folder, source) for source in sources]
                row: dict[str, Any] = (
                    {"file_names": names} if most_media > 1 else {"file_name": names[0]}
                )
                row["text"] = answer["answer"]
                row |= {"question": question_of(answer)} if len(questions) > 1 else {}
                file.write(exact_json.dumps(row).encode() + b"\n")
            file.flush()
            if out.exists() and not filecmp.cmp(out, draft_of(out), shallow=False):
                _check_may_replace(out, was_read, export.overwrite)


def _check_may_replace(out: Path, was_read: bool, overwrite: bool) -> None:
    if was_read:
        raise LownError(
            f"These results were made from such metadata, so {out} may be their source, which is "
            "never changed. Move it away, or give another --out."
        )
    if not overwrite:
        raise LownError(f"{out} holds other captions. Give another --out, or --overwrite.")


def _name_in(folder: Path, source: Source) -> str:
    if path := source.file:
        for each in (Path(os.path.normpath(path)), Path(os.path.realpath(path.parent), path.name)):
            if each.is_relative_to(folder):
                return each.relative_to(folder).as_posix()
    # Named by content, so that two never clash and a repeated export copies nothing again.
    name = f"media/{source.sha256[:2]}/{source.sha256[:24]}.{suffix_of(source)}"
    if not (copy := folder / name).exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        with source.open() as original, replacing(copy) as file:
            shutil.copyfileobj(original, file)
    return name
