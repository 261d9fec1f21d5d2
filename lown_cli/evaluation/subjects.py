"""The inputs of a comparison, each of which gets a table."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from lown_cli.errors import LownError, RecordError
from lown_cli.evaluation.scoring import Scorer
from lown_cli.inputs.collection import Collection
from lown_cli.inputs.folders import describes_a_shard
from lown_cli.inputs.formats import reader_for
from lown_cli.inputs.record import Record
from lown_cli.inputs.tasks import make_tasks
from lown_cli.models.config import Config
from lown_cli.settings.settings import Settings


@dataclass(frozen=True)
class Subject:
    """A file of records, a folder, or all the pictures and clips that were named one by one."""

    paths: tuple[Path, ...]
    media_root: Path | None

    @cached_property
    def collection(self) -> Collection:
        return Collection(self.paths, self.media_root)

    @property
    def place(self) -> Path:
        if len(self.paths) == 1:
            return self.paths[0]
        return Path(os.path.commonpath([path.absolute() for path in self.paths]))

    def __str__(self) -> str:
        more = len(self.paths) - 1
        return f"{self.paths[0]} and {more:,} more" if more else str(self.paths[0])

    def records(self) -> Iterator[Record]:
        """A reading of its own, which leaves the collection's counts alone."""
        return Collection(self.paths, self.media_root).records()

    def first_media(self, settings: Settings, config: Config) -> str:
        """A digest that stays the same when the input moves."""
        if record := self.collection.first:
            with suppress(RecordError):
                for source in make_tasks(record, settings, config, Path.cwd())[0].sources:
                    return source.sha256[:16]
        return str(self.place)

    def check(self, scorer: Scorer, limit: int | None) -> None:
        """Refuses, before any model is loaded, what could not be compared."""
        if not self.collection.can_reread:
            raise LownError(f"{self} is read once for each setting, so it cannot be a pipe.")
        if self.collection.first is None:
            raise LownError(f"{self} holds no records, so there is nothing to compare.")
        records = islice(self.records(), limit)
        if scorer.key and not any(scorer.references(record.fields) for record in records):
            raise scorer.no_references(self)


def subjects_of(paths: Sequence[Path], media_root: Path | None) -> list[Subject]:
    """A shell's * also brings files that describe a shard or a picture. They are passed over."""
    media = {path for path in paths if _is_media(path)}
    companions = {path.with_suffix(suffix) for path in media for suffix in (".txt", ".json")}
    groups: dict[Path | None, list[Path]] = {}
    for path in dict.fromkeys(paths):
        if path in media or not (path in companions or describes_a_shard(path)):
            groups.setdefault(None if path in media else path, []).append(path)
    return [Subject(tuple(group), media_root) for group in groups.values() or [list(paths)]]


def _is_media(path: Path) -> bool:
    is_file = Collection([path]).can_reread and path.is_file()
    return is_file and not reader_for(path, expects_media=False)
