"""The pictures that the page embeds: a small one for the list, and a large one to read."""

import base64
import io
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from PIL import Image, JpegImagePlugin
from tqdm import tqdm

from lown_cli.errors import RecordError
from lown_cli.evaluation.report.finder import Finder
from lown_cli.evaluation.report.runs import Line
from lown_cli.media.images import read_image
from lown_cli.media.source import Source
from lown_cli.media.video.clips import read_clip
from lown_cli.media.video.sampling import Sampling
from lown_cli.results.result import Media

# Longest sides, small and large.
PICTURE_SIDES, FRAME_SIDES = (240, 1800), (112, 640)
SMALL_FRAMES, LARGE_FRAMES = 6, 32
# Archives are read forwards, so this many items at a time are taken in their files' order.
_BATCH = 500

Wanted = tuple[Media, dict[str, Any] | None]


class Gallery:
    """Holds each picture or clip once, however many items show it."""

    def __init__(self, finder: Finder, large_bytes: int) -> None:
        self._finder, self._bytes_left = finder, large_bytes
        self._places: dict[str, int | None] = {}
        self.entries: list[dict[str, Any]] = []
        # Data URLs, by the entry's place.
        self.large: dict[int, list[str]] = {}
        self.missing = self.left_small = 0

    def fill(self, lines: Sequence[Line]) -> list[list[int | None]]:
        """Each line's entries. None stands for media that cannot be found or read."""
        with tqdm(desc="Pictures", total=len(lines), leave=False, disable=None) as bar:
            for start in range(0, len(lines), _BATCH):
                for line in sorted(lines[start : start + _BATCH], key=_place_in_archive):
                    for media in line.media:
                        if (key := _key(media, line)) not in self._places:
                            self._places[key] = self._add(media, line.sampling)
                    bar.update()
        return [[self._places[_key(media, line)] for media in line.media] for line in lines]

    def _add(self, media: Media, sampling: dict[str, Any] | None) -> int | None:
        has_room, frames = self._bytes_left > 0, []
        if source := self._finder.source(media):
            with suppress(RecordError):
                frames = _frames(source, sampling, has_room)
        if not (source and frames):
            self.missing += 1
            return None
        last, shown = len(frames) - 1, min(len(frames), SMALL_FRAMES)
        small = [frames[round(last * at / max(1, shown - 1))][0] for at in range(shown)]
        entry: dict[str, Any] = {"small": small, "isClip": sampling is not None}
        if not has_room:
            self.left_small += 1
            entry |= {"original": source.file.absolute().as_uri() if source.file else ""}
        elif (large := [each[-1] for each in frames]) != small:
            self.large[len(self.entries)] = large
            self._bytes_left -= sum(map(len, large))
        self.entries.append(entry)
        return len(self.entries) - 1


def _key(media: Media, line: Line) -> str:
    return json.dumps([media.get("sha256") or [media["path"], media["bytes"]], line.sampling])


def _place_in_archive(line: Line) -> tuple[str, int]:
    inside = ((str(media["path"]), media["record"]) for media in line.media if "record" in media)
    return next(inside, ("", 0))


def _frames(source: Source, sampling: dict[str, Any] | None, with_large: bool) -> list[list[str]]:
    """Each frame, small and perhaps large. A clip is sampled as the model's was."""
    if sampling is None:
        sides = PICTURE_SIDES[: 1 + with_large]
        return [_data_urls(sides, _read_picture(source, sides[-1]))]
    asked = Sampling(**sampling, reader="pyav")
    fewer = replace(asked, frames=min(asked.frames, LARGE_FRAMES if with_large else SMALL_FRAMES))
    clip = read_clip(
        source.frames or source, fewer, partial(_data_urls, FRAME_SIDES[: 1 + with_large])
    )
    return list(dict(zip(clip.indices, clip.frames, strict=True)).values())


def _read_picture(source: Source, side: int) -> Image.Image:
    # A JPEG can be decoded at an eighth of its size, several times faster.
    with (
        suppress(SyntaxError, OSError, RecordError),
        source.open() as file,
        JpegImagePlugin.JpegImageFile(file) as jpeg,
    ):
        jpeg.draft(None, (side, side))
        return read_image(jpeg)
    return read_image(source)


def _data_urls(sides: Sequence[int], image: Image.Image) -> list[str]:
    urls, image = [], image.copy()
    for side in reversed(sides):
        image.thumbnail((side, side))
        buffer = io.BytesIO()
        image.save(buffer, "WEBP", quality=75, method=0)
        urls.append("data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode())
    return urls[::-1]
