"""New WebDataset shards, with each answer as its sample's KEY.txt."""

import io
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path

from lown_cli import exact_json
from lown_cli.errors import LownError
from lown_cli.media.source import Source
from lown_cli.results.exports.export import Export, suffix_of
from lown_cli.results.files import writing
from lown_cli.results.result import Answer, question_of

SAMPLES_IN_A_SHARD = 10_000

Sample = tuple[str, dict[str, Source]]


def webdataset(export: Export) -> None:
    """--out is a new folder for the shards, or the name of one new tar."""
    out = export.out
    is_one_tar = out.suffix == ".tar"
    with writing(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise LownError(
                f"{out} is not empty, and shards are never replaced. Give another --out."
            )
        out.parent.mkdir(parents=True, exist_ok=True)
        # Nothing appears under the final name until all is written.
        with tempfile.TemporaryDirectory(prefix=".lown-", dir=out.parent) as scratch:
            (folder := Path(scratch, "shards")).mkdir()
            samples = _samples(export)
            for number, first in zip(count(), samples):
                rest = samples if is_one_tar else islice(samples, SAMPLES_IN_A_SHARD - 1)
                _write_shard(folder / f"{number:05}.tar", chain([first], rest))
            os.replace(folder / "00000.tar" if is_one_tar else folder, os.path.realpath(out))


def _samples(export: Export) -> Iterator[Sample]:
    for number, (answer, sources) in enumerate(export.captions()):
        media = answer["media"][0]
        if "member" in media:
            record = export.recall.record(media)
            key, members = str(record.name), dict(record.members)
        else:
            key, members = f"{number:09}", _members_of(answer, sources)
        if "txt" in members:
            # The alt text, or an earlier export's caption, stays beside the new one.
            names = (f"original{'' if each == 1 else each}.txt" for each in count(1))
            members[next(name for name in names if name not in members)] = members["txt"]
        members["txt"] = Source(data=answer["answer"].encode(errors="replace"))
        yield key, members


def _members_of(answer: Answer, sources: list[Source]) -> dict[str, Source]:
    members = {
        f"{place}." * (len(sources) > 1) + suffix_of(source): source
        for place, source in enumerate(sources)
    }
    # The id as text, since readers want a key to have one type in every sample.
    about = {"id": str(answer["id"]), "question": question_of(answer), "input": answer["input"]}
    members["json"] = Source(data=exact_json.dumps(about).encode())
    if (path := sources[0].file) and (text := path.with_suffix(".txt")).is_file():
        members["txt"] = Source(data=text.read_bytes())
    return members


def _write_shard(path: Path, samples: Iterator[Sample]) -> None:
    used: dict[str, int] = {}
    with tarfile.open(path, "x") as tar:
        for key, members in samples:
            # A name from someone else's tar must not lead out of the folder it is unpacked in.
            key = re.sub(r"(?:\A|(?<=/))(?:\.\.)?/", "", key)
            # Several answers about one sample are several samples.
            used[key] = used.get(key, 0) + 1
            key += f"_{used[key]}" * (used[key] > 1)
            for suffix, source in members.items():
                header = tarfile.TarInfo(f"{key}.{suffix}")
                header.size = source.size or 0
                with source.open() if header.size else io.BytesIO() as file:
                    tar.addfile(header, file)
            tar.members.clear()  # type: ignore[attr-defined]
