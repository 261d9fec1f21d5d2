"""Finds again the media that a result describes, for thumbnails and exports."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs import embedded
from lown_cli.inputs.formats import read_file, reader_for
from lown_cli.inputs.paths import find_file
from lown_cli.inputs.record import Record
from lown_cli.inputs.sources import listed
from lown_cli.media.source import Source
from lown_cli.media.video.frame_folder import frames_in


class Recall:
    """An archive or a table is read forwards, so ask in the order of `path` and `record`."""

    def __init__(self) -> None:
        self._path: Path | None = None
        self._rest: Iterator[Record] = iter(())
        self._current: Record | None = None

    def source(self, media: Mapping[str, Any]) -> Source:
        """For one of a result's `media`. Raises `RecordError` if it is gone or has changed."""
        if "files" in media:
            source = Source(frames=tuple(map(_file, media["files"])))
        elif media["path"] is None:
            raise RecordError("missing file", "Its media came through a pipe, and was not kept.")
        elif "record" in media:
            return self._inside(media)
        elif (path := Path(media["path"])).is_dir():
            source = Source(path, frames=tuple(_file(str(frame)) for frame in frames_in(path)))
        else:
            source = _file(media["path"])
        if source.size != media["bytes"] or (
            "sha256" in media
            and source.stamp != media.get("stamp")
            and source.sha256 != media["sha256"]
        ):
            raise RecordError("changed file", f"{source} has changed since it was answered.")
        return source

    def record(self, media: Mapping[str, Any]) -> Record:
        """The record that holds embedded media."""
        path, number = Path(media["path"]), media["record"]
        if path != self._path or self._current is None or self._current.number > number:
            reader = reader_for(path, expects_media=False)
            self._path, self._current = path, None
            self._rest = read_file(path, reader) if reader else iter(())
        try:
            while self._current is None or self._current.number < number:
                self._current = next(self._rest)
        except (StopIteration, LownError) as error:
            self._path = None
            raise RecordError("missing file", f"{path} no longer holds record {number}.") from error
        return self._current

    def _inside(self, media: Mapping[str, Any]) -> Source:
        record = self.record(media)
        for source in _embedded_in(record.fields, record):
            if source.size == media["bytes"] and source.sha256 == media["sha256"]:
                return source
        raise RecordError("changed file", f"{record.origin} has changed since it was answered.")


def _file(path: str | None) -> Source:
    if path is None:
        raise RecordError("missing file", "Its frames were not files.")
    return find_file(path, Path())


def _embedded_in(value: Any, record: Record) -> Iterator[Source]:
    for each in value.values() if isinstance(value, Mapping) else listed(value):
        if isinstance(each, Source):
            yield each
        elif isinstance(each, embedded.BINARY):
            yield record.embedded(bytes(each))
        elif isinstance(each, str) and embedded.is_encoded(each):
            with suppress(RecordError):
                yield record.embedded(embedded.decode(each))
        elif isinstance(each, Mapping | list) or (isinstance(each, str) and listed(each) != [each]):
            yield from _embedded_in(each, record)
