"""Checks a record, and works out what it asks for."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from lown_cli import limits
from lown_cli.errors import RecordError
from lown_cli.inputs.records import Entry
from lown_cli.models.config import Config
from lown_cli.options import suggest
from lown_cli.results.result import Failure
from lown_cli.settings.resolve import for_record
from lown_cli.settings.settings import Settings

# No token of these models is nearly this long on average, so a longer question cannot fit.
_MOST_CHARACTERS_PER_ROW = 32


@dataclass
class Task:
    entry: Entry
    settings: Settings
    trace: bool
    run: int
    question: str = ""
    images: list[Path | Image.Image] = field(default_factory=list)
    video: Path | None = None
    media: list[dict[str, Any]] = field(default_factory=list)

    @property
    def id(self) -> Any:
        record = self.entry.record
        given = record.get("id") if isinstance(record, Mapping) else None
        return self.entry.number if given is None else given

    def failure(self, error: RecordError) -> Failure:
        failure = Failure(
            id=self.id,
            error=f"{self.entry.origin}: {error}",
            settings=self.settings.as_json,
            input=self.entry.record,
        )
        failure.cause = error.cause
        return failure


def make_task(
    entry: Entry, settings: Settings, config: Config, media_root: Path, *, trace: bool, run: int = 0
) -> Task | Failure:
    task, record = Task(entry, settings, trace, run), entry.record
    try:
        if entry.error:
            raise entry.error
        if not isinstance(record, Mapping):
            raise RecordError("not a record", f"It is a {type(record).__name__}, not a dict.")
        task.settings = for_record(settings, config, record.get("lown"))
        _find_media(task, config, media_root)
        task.question = _question(record, settings, config)
    except RecordError as error:
        return task.failure(error)
    return task


def _question(record: Mapping[str, Any], settings: Settings, config: Config) -> str:
    key = settings.fields.question_key
    question = record.get(key)
    if question is None or (isinstance(question, str) and not question.strip()):
        question = next(iter(settings.fields.question), None)
    if question is None:
        raise RecordError(
            "no question",
            f"It has no {key!r}. {_keys(record, key)} Give --question or --question-key.",
        )
    if not isinstance(question, str):
        raise RecordError("bad question", f"{key!r} must be text, not {question!r:.60}.")
    if len(question) > _MOST_CHARACTERS_PER_ROW * config.sequence_limit:
        raise RecordError(
            "prompt too long",
            f"A question of {len(question):,} characters is past this model's limit of "
            f"{config.sequence_limit:,} rows.",
        )
    if re.search("[\ud800-\udfff]", question):
        raise RecordError("bad question", "The question holds half of a Unicode surrogate pair.")
    return question


def _find_media(task: Task, config: Config, root: Path) -> None:
    record = task.entry.record
    images, videos = (_listed(record.get(key)) for key in ("image", "video"))
    if not images and not videos:
        keys = _keys(record, "image", "video")
        raise RecordError("no image or video", f"It has no 'image' or 'video'. {keys}")
    if len(videos) > 1 or (videos and images):
        raise RecordError("mixed media", "A record takes either images or one video.")
    if len(images) > limits.IMAGES:
        raise RecordError(
            "too many images", f"It has {len(images):,} images, past the limit of {limits.IMAGES}."
        )
    if videos and not config.family.takes_video:
        raise RecordError(
            "video not supported", "LaViDa does not take video. Use --model vidlada or llada-v."
        )
    for image in images:
        if isinstance(image, Image.Image):
            task.images.append(_snapshot(image))
            task.media.append({"path": None, "bytes": None})
        else:
            task.images.append(_add_file(task, image, root))
    if videos:
        task.video = _add_file(task, videos[0], root)


def _snapshot(image: Image.Image) -> Image.Image:
    """The caller may close or redraw its image as soon as we ask for the next record."""
    if image.width * image.height > limits.PIXELS:
        raise RecordError("too many pixels", f"The image is past {limits.PIXELS:,} pixels.")
    try:
        return image.copy()
    except Exception as error:  # Copying decodes it, and damaged files raise nearly anything.
        raise RecordError("damaged image", f"The image cannot be read: {error}.") from error


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None or (isinstance(value, str) and not value) else [value]


def _add_file(task: Task, given: Any, root: Path) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise RecordError("bad path", f"An image or video must be a path, not {given!r:.60}.")
    name = os.fspath(given)
    if re.match(r"[a-z][a-z0-9+]*://|data:[a-z]+/", name, re.IGNORECASE):
        raise RecordError("URL", f"{name:.200} is a URL. Download it, and give the file's path.")
    path = root / (os.path.expanduser(name) if name.startswith("~/") else name)
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        hint = f" Relative paths start from {root}: see --media-root." * (not os.path.isabs(name))
        hint += " Use / between folders, not a backslash." * ("\\" in name)
        raise RecordError("missing file", f"There is no such file as {path}.{hint}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise RecordError("unreadable file", f"Cannot read {path!s:.300}: {reason}.") from error
    task.media.append({"path": str(path), "bytes": size})
    return path


def _keys(record: Mapping[str, Any], *wanted: str) -> str:
    keys = [str(key) for key in record][:30]
    guesses = (
        f" Is {key!r} meant to be {name!r}?"
        for name in wanted
        for key in keys
        if key != name and suggest(key, [name])
    )
    return (
        f"Its keys are: {', '.join(f'{key!r:.60}' for key in keys) or 'none'}.{next(guesses, '')}"
    )
