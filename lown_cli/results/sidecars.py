"""The NAME.txt captions that training tools read beside each picture."""

import os
import re
from collections import Counter
from functools import lru_cache
from pathlib import Path

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.folders import is_media
from lown_cli.inputs.formats import reader_by_name
from lown_cli.inputs.tasks import Task
from lown_cli.options import is_unicode
from lown_cli.results.files import replacing
from lown_cli.results.result import Answer, is_cut_off

_NAMED_CUT_OFF = 100
# Files that describe a picture, and so have no claim to a sidecar of their own.
_COMPANIONS = (".txt", ".json", ".caption", ".xmp", ".npz", ".tags", ".cls")


class Sidecars:
    def __init__(self, before: str, after: str, suffix: str, *, replace: bool) -> None:
        if not is_unicode(before + after):
            raise LownError("--sidecar-before and --sidecar-after must be UTF-8 text.")
        self._suffix = suffix = "." + suffix.removeprefix(".")
        if (
            not re.fullmatch(r"(\.[\w-]+)+", suffix)
            or is_media(f"a{suffix}")
            or reader_by_name(suffix)
        ):
            raise LownError(
                f"--sidecar-suffix must suit plain text, as .caption does, not {suffix}."
            )
        self._before, self._after, self._replace = before, after, replace
        self._claims = lru_cache(maxsize=64)(self._claims_in)
        # By the hash of each sidecar's path: that of its text. Two records may name one file.
        self._written: dict[int, int] = {}
        self.skipped = self._long_named = self._cut_off = 0
        self._cut_off_names: list[str] = []

    def skips(self, task: Task) -> bool:
        """Whether its sidecar exists. Raises `RecordError` if it could not have one."""
        files = [source.path for source in task.sources if source.file or source.frames]
        if len(task.sources) != 1 or not files or files[0] is None:
            raise RecordError(
                "no place for a sidecar",
                "A sidecar needs one file of its own to lie beside. Use --out and lown export.",
            )
        is_kept = self._is_kept(self._path_for(files[0]))
        self.skipped += is_kept
        return is_kept

    def write(self, answer: Answer) -> None:
        media = Path(answer["media"][0]["path"] or "")
        path, text = self._path_for(media), self._before + answer["answer"] + self._after
        if self._is_kept(path):
            return
        if is_cut_off(answer):
            self._cut_off += 1
            self._cut_off_names += [str(media)] * (self._cut_off <= _NAMED_CUT_OFF)
            raise RecordError(
                "cut off, so no sidecar", f"The caption of {media} ran out of length."
            )
        if self._written.setdefault(hash(path), hash(text)) != hash(text):
            message = f"Two records have different answers for {path}. It holds the first."
            raise RecordError("sidecar shared", message)
        try:
            with replacing(path) as file:
                file.write(text.encode())
        except OSError as error:
            message = f"Cannot write {path}: {error.strerror}."
            raise RecordError("sidecar not written", message) from error
        self._long_named += path.name != media.stem + self._suffix

    def notes(self) -> list[str]:
        notes = []
        if self.skipped:
            notes.append(
                f"Skipped {self.skipped:,} that have a {self._suffix} file. --sidecar-replace "
                "redoes them, and --sidecar-suffix writes another beside it."
            )
        if self._long_named:
            notes.append(
                f"{self._long_named:,} files share a name, so get names like a.jpg{self._suffix}."
            )
        if self._cut_off:
            notes.append(
                f"{self._cut_off:,} captions ran out of length, and have no sidecar. "
                "Repeat the command with --max-length to redo them:"
            )
            notes += [f"  {name}" for name in self._cut_off_names]
            notes += ["  and others"] * (self._cut_off > _NAMED_CUT_OFF)
        return notes

    def _is_kept(self, path: Path) -> bool:
        return not self._replace and os.path.lexists(path) and hash(path) not in self._written

    def _path_for(self, media: Path) -> Path:
        """a.txt, unless another file has a claim to that: then a.jpg.txt."""
        by_media, by_any = self._claims(media.parent)
        # scan.001 is a picture only because it was named, so its siblings may be too.
        claims = by_media if is_media(media.name) else by_any
        is_shared = claims[media.stem.casefold()] > 1 or media.suffix == self._suffix
        return media.with_name((media.name if is_shared else media.stem) + self._suffix)

    def _claims_in(self, folder: Path) -> tuple[Counter[str], Counter[str]]:
        def claims(names: list[str]) -> Counter[str]:
            return Counter(each for name in names for each in {name, os.path.splitext(name)[0]})

        try:
            # Case is folded, since some file systems would give A.txt and a.txt one file.
            names = [name.casefold() for name in os.listdir(folder)]
        except OSError:
            names = []
        names = [name for name in names if not name.endswith((*_COMPANIONS, self._suffix))]
        by_media = claims([name for name in names if is_media(name)])
        return by_media, by_media if all(map(is_media, names)) else claims(names)
