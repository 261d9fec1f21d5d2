"""The NAME.txt captions that training tools read beside each picture."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from lown_cli.errors import RecordError
from lown_cli.inputs.folders import is_media
from lown_cli.inputs.records import Entry
from lown_cli.results.files import replacing
from lown_cli.results.result import Result


class Sidecars:
    def __init__(self, before: str, after: str, *, replace: bool) -> None:
        self._before, self._after, self._replace = before, after, replace
        self._claims = lru_cache(maxsize=64)(_claims_in)
        self.skipped = self.long_named = 0

    def still_needed(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if not entry.error and self._is_kept(self._path_for(Path(entry.record["id"]))):
                self.skipped += 1
            else:
                yield entry

    def write(self, result: Result) -> None:
        media = Path(result["id"])
        path = self._path_for(media)
        if self._is_kept(path):
            return
        try:
            with replacing(path) as file:
                file.write((self._before + result["answer"] + self._after).encode())
        except OSError as error:
            message = f"Cannot write {path}: {error.strerror}."
            raise RecordError("sidecar not written", message) from error
        self.long_named += path.stem != media.stem

    def _is_kept(self, path: Path) -> bool:
        return not self._replace and os.path.lexists(path)

    def _path_for(self, media: Path) -> Path:
        """a.txt, unless another file has a claim to that: then a.jpg.txt."""
        others = self._claims(media.parent)[media.stem.casefold()] - is_media(media.name)
        return media.with_name(f"{media.name if others > 0 else media.stem}.txt")


def _claims_in(folder: Path) -> Counter[str]:
    try:
        # Case is folded, since some file systems would give A.txt and a.txt one file.
        names = [name.casefold() for name in os.listdir(folder) if is_media(name)]
    except OSError:
        return Counter()
    return Counter([*names, *(os.path.splitext(name)[0] for name in names)])
