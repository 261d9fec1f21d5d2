"""One record, whichever format it came from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lown_cli.errors import RecordError
from lown_cli.media.source import Source


@dataclass(slots=True)
class Record:
    number: int  # its line in JSONL, and elsewhere its place, counted from 1
    fields: Any  # for a line that could not be read, its start
    origin: str  # how a message names it, such as "Line 3 of a.jsonl"
    error: RecordError | None = None
    # The file that holds it, and the folder from which its relative paths start.
    file: Path | None = None
    root: Path | None = None
    # A file in a folder or a sample in a tar is media alone, and this is its name.
    name: str | None = None
    # Fields that templates can ask for, but that are neither read unasked nor put in results.
    implied: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    # A sample's members as they are stored, by suffix.
    members: Mapping[str, Source] = field(default_factory=dict)

    def embedded(self, data: bytes) -> Source:
        return Source(self.file, f"record {self.number}", data=data, record=self.number)
