"""What every format's writer is given."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.recall import Recall
from lown_cli.media import content
from lown_cli.media.source import Source
from lown_cli.results.exports import FORMATS
from lown_cli.results.lines import read_results
from lown_cli.results.result import Answer, is_answer, is_cut_off

_SUFFIXES = {"JPEG": "jpg", "Matroska": "mkv", "MPEG-TS": "ts", "MPEG": "mpg"}


@dataclass
class Export:
    results: Path
    out: Path
    overwrite: bool = False
    written: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    recall: Recall = field(default_factory=Recall)

    def write(self, format: str) -> None:
        if next(read_results(self.results), None) is None:
            raise LownError(f"{self.results} holds no results.")
        module = import_module(f"{__package__}.{FORMATS[format]}")
        writer: Callable[[Export], None] = getattr(module, format)
        writer(self)

    def captions(self) -> Iterator[tuple[Answer, list[Source]]]:
        """The answers that are fit to train on, with their media. The others are counted."""
        for result in read_results(self.results):
            if not is_answer(result) or is_cut_off(result):
                self.left_out["ran out of length" if is_answer(result) else "failed"] += 1
                continue
            try:
                sources = [self.recall.source(media) for media in result["media"]]
                if any(source.frames for source in sources):
                    raise RecordError("a clip of extracted frames")
            except RecordError as error:
                self.left_out[error.cause] += 1
                continue
            self.written += 1
            yield result, sources
        if not self.written:
            raise LownError(f"No result in {self.results} can be exported: {self.reasons}.")

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count:,} {cause}" for cause, count in self.left_out.most_common())


def suffix_of(source: Source) -> str:
    """From its name, or for bytes that have none, from what they are."""
    name = source.file or (source.part if source.part and "." in source.part else None)
    if name and (suffix := Path(name).suffix):
        return suffix[1:].lower()
    with source.open() as file:
        found = content.identify(file)
    word = found.name.split()[1] if found else "bin"
    return _SUFFIXES.get(word, word.lower())
