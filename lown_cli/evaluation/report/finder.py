"""Finds a result's media, also after its folder has moved."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.recall import Recall
from lown_cli.media.source import Source
from lown_cli.results.result import Media


class Finder:
    """`Recall` checks each file's size and digest, so another of the same name is not taken."""

    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots, self._recall = list(dict.fromkeys(map(Path.resolve, roots))), Recall()

    def source(self, media: Media) -> Source | None:
        for moved in self._guesses(media):
            with suppress(RecordError, LownError, OSError):
                return self._recall.source(moved)
        return None

    def _guesses(self, media: Media) -> Iterator[dict[str, Any]]:
        """As it is, and then with ever less of its path under each root."""
        yield dict(media)
        paths = [PurePath(each) for each in media.get("files", [media["path"]]) if each]
        for dropped in range(1, min((len(path.parts) for path in paths), default=0)):
            for root in self._roots:
                moved = [os.path.join(root, *path.parts[dropped:]) for path in paths]
                if os.path.exists(moved[0]):
                    yield {
                        **media,
                        **({"files": moved} if "files" in media else {"path": moved[0]}),
                    }
