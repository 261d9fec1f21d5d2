"""Finds a record's pictures or its clip."""

import ast
import io
import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.inputs import embedded
from lown_cli.inputs.hints import keys_of, media_hint
from lown_cli.inputs.paths import find_file
from lown_cli.inputs.record import Record
from lown_cli.inputs.templates import render
from lown_cli.media import content
from lown_cli.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from lown_cli.media.source import Source
from lown_cli.media.video.frame_folder import frames_in
from lown_cli.settings.fields import Fields

_FILE_NAME = re.compile(r"(.*_)?file_names?")


@dataclass
class Found:
    sources: list[Source] = field(default_factory=list)
    is_clip: bool = False
    # The record's texts that turned out to be base64.
    encoded: set[str] = field(default_factory=set)


def named_media(record: Record, named: Fields) -> tuple[list[Any], list[Any]]:
    """The values that stand for its pictures, and for its clip."""
    fields = record.fields
    if template := named.image or named.video:
        if not (values := listed(render(template, record))):
            raise RecordError("no image or video", f"Its {template} is empty.")
        return (values, []) if named.image else ([], values)
    for keys in (("image", "video"), ("images", "videos")):
        images, videos = (listed(fields.get(key)) for key in keys)
        if images or videos:
            return images, videos
    keys_found = [key for key in fields if _FILE_NAME.fullmatch(str(key)) and listed(fields[key])]
    columns = [key for key in keys_found if key == "file_name"] or keys_found
    columns = columns or [key for key, value in fields.items() if _holds_media(value)]
    if len(columns) > 1:
        raise RecordError(
            "several media fields",
            f"Several of its fields hold media: {', '.join(map(str, columns)):.200}. "
            f"Name one, as in --image '{{{columns[0]}}}'.",
        )
    values = listed(fields[columns[0]]) if columns else []
    return ([], values) if values and _kind(values[0]) == "video" else (values, [])


def find_sources(images: list[Any], videos: list[Any], record: Record, root: Path) -> Found:
    if not images and not videos:
        raise _nothing_in(record.fields)
    if len(images) > limits.IMAGES:
        raise RecordError(
            "too many images", f"It has {len(images):,} images, past the limit of {limits.IMAGES}."
        )
    if videos and (images or (len(videos) > 1 and "video" in map(_kind, videos))):
        raise RecordError("mixed media", "A record takes either images or one video.")
    found = Found(is_clip=bool(videos))
    sources = [_source(value, record, root, found.encoded) for value in images or videos]
    if videos and (len(sources) > 1 or sources[0].image):
        sources = [Source(frames=tuple(sources))]
    elif videos and (path := sources[0].file) and _is_folder(sources[0]):
        frames = tuple(find_file(str(frame), root) for frame in frames_in(path))
        sources = [Source(path, frames=frames)]
    found.sources = sources
    return found


def listed(value: Any) -> list[Any]:
    """A list as it is, or as a table's cell writes it. A blank gives none."""
    if isinstance(value, str) and re.match(r"""\[\s*['"\]]""", value):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
            value = ast.literal_eval(value)
    values = list(value) if isinstance(value, list | tuple) else [value]
    return [each for each in values if not _is_blank(each)]


def _is_blank(value: Any) -> bool:
    if isinstance(value, float):
        return value != value  # A data frame's missing value.
    return value is None or (isinstance(value, str) and not value.strip())


def _is_folder(source: Source) -> bool:
    return bool(source.status and stat.S_ISDIR(source.status.st_mode))


def _unwrapped(value: Any) -> Any:
    """The hub's data sets hold a picture as {"bytes": ..., "path": ...}, with either one null."""
    if isinstance(value, Mapping) and value.keys() & {"bytes", "path"}:
        return value.get("bytes") or value.get("path")
    return value


def _holds_media(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    if isinstance(first, str):
        return embedded.is_encoded(first)
    is_wrapped = isinstance(first, Mapping) and first.keys() == {"bytes", "path"}
    is_content = isinstance(first, Source | Image.Image | embedded.BINARY)
    return (is_wrapped or is_content) and _kind(first) is not None


def _kind(value: Any) -> str | None:
    """ "image", "video" or None, from a name or from the first bytes."""
    value = _unwrapped(value)
    if isinstance(value, Image.Image):
        return "image"
    if isinstance(value, str) and embedded.is_encoded(value):
        value = embedded.decode(value)
    if isinstance(value, embedded.BINARY):
        found = content.identify(io.BytesIO(value[:1024]))
        return found.kind if found and found.kind != "other" else None
    suffix = os.path.splitext(str(value.part if isinstance(value, Source) else value))[1].lower()
    return "image" if suffix in IMAGE_SUFFIXES else "video" if suffix in VIDEO_SUFFIXES else None


def _source(given: Any, record: Record, root: Path, encoded: set[str]) -> Source:
    value = _unwrapped(given)
    if isinstance(value, Image.Image):
        return Source(image=_copy_of(value))
    if isinstance(value, str) and embedded.is_encoded(value):
        encoded.add(value)
        value = embedded.decode(value)
    if isinstance(value, str | os.PathLike):
        return find_file(os.fspath(value), root)
    if isinstance(value, embedded.BINARY):
        value = record.embedded(bytes(value))
    if not isinstance(value, Source):
        raise RecordError("bad path", f"An image or video must be a path, not {given!r:.60}.")
    if (value.size or 0) > limits.EMBEDDED_BYTES:
        limit = limits.EMBEDDED_BYTES // 2**20
        message = f"{value} is past the limit of {limit} MiB for media inside another file."
        raise RecordError("embedded media too large", message)
    return value


def _copy_of(image: Image.Image) -> Image.Image:
    """The caller may close or redraw its image as soon as we ask for the next record."""
    if image.width * image.height > limits.PIXELS:
        raise RecordError("too many pixels", f"The image is past {limits.PIXELS:,} pixels.")
    try:
        return image.copy()
    except Exception as error:  # Copying decodes it, and damaged files raise nearly anything.
        raise RecordError("damaged image", f"The image cannot be read: {error}.") from error


def _nothing_in(fields: Mapping[str, Any]) -> RecordError:
    for key, value in fields.items():
        if _is_blank(value) and f".{key}" in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            return RecordError(
                "no image or video", f"Its {key!r} is empty, as after a failed download."
            )
    keys = keys_of(fields, "image", "video")
    return RecordError(
        "no image or video", f"It has no 'image' or 'video'. {keys} {media_hint(fields)}"
    )
