"""Turns a record into tasks: one checked question each, with its media and settings."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lown_cli.errors import RecordError
from lown_cli.inputs import questions
from lown_cli.inputs.conversations import Conversation
from lown_cli.inputs.embedded import snapshot
from lown_cli.inputs.json_text import parse
from lown_cli.inputs.record import Record
from lown_cli.inputs.sources import Found, find_sources, named_media
from lown_cli.inputs.templates import as_text, render
from lown_cli.media.source import Source
from lown_cli.models.config import Config
from lown_cli.models.prompt import Turn
from lown_cli.options import is_unicode
from lown_cli.settings.resolve import for_record
from lown_cli.settings.settings import Settings

# No token of these models is nearly this long on average, so a longer prompt cannot fit.
_MOST_CHARACTERS_PER_ROW = 32


@dataclass
class Task:
    id: Any
    origin: str
    input: Any  # a copy of the record, for the result
    settings: Settings
    error: RecordError | None = None
    question: str | None = None
    turns: tuple[Turn, ...] = ()
    is_conversation: bool = False
    sources: list[Source] = field(default_factory=list)
    is_clip: bool = False
    trace: bool = False
    run: int = 0
    # What earlier tries cost, which ran out of slots.
    shorter_tries: list[dict[str, Any]] = field(default_factory=list)


def make_tasks(record: Record, settings: Settings, config: Config, root: Path) -> list[Task]:
    """A task for each question. One that cannot be run has an `error`."""
    task = Task(record.name or record.number, record.origin, None, settings)
    prompts = questions.prompts_of(settings.fields)
    try:
        if record.error:
            raise record.error
        if not isinstance(record.fields, Mapping):
            kind = type(record.fields).__name__
            raise RecordError("not a record", f"It is a {kind}, not a dict.")
        task.id = _id_of(record, settings, task.id)
        conversation = questions.conversation_of(record, settings)
        found = _find_media(record, settings, conversation, record.root or root)
        if found.is_clip and not config.family.takes_video:
            raise RecordError(
                "video not supported", "LaViDa does not take video. Use --model vidlada or llada-v."
            )
        task.input = snapshot(record.fields, found.encoded)
        task.sources, task.is_clip = found.sources, found.is_clip
        task.settings = for_record(
            settings, config, _all_own_options(record, settings, conversation)
        )
    except RecordError as error:
        task.error, task.input = error, "It is too deeply nested to show."
        with suppress(RecordError):
            task.input = snapshot(record.fields, None)
        return [replace(task, question=_if_possible(prompt, record)) for prompt in prompts]
    tasks = [task, *(replace(task, input=snapshot(task.input, ())) for _ in prompts[1:])]
    for each, prompt in zip(tasks, prompts, strict=True):
        try:
            _word(each, record, prompt, conversation)
            _check_words(each, config)
        except RecordError as error:
            each.error = error
    return tasks


def _if_possible(prompt: str | None, record: Record) -> str | None:
    """The question of a record that has failed."""
    with suppress(RecordError):
        if prompt and isinstance(record.fields, Mapping):
            return as_text(render(prompt, record), prompt)
    return None


def _id_of(record: Record, settings: Settings, default: Any) -> Any:
    template = settings.fields.id
    given = render(template, record) if template else record.fields.get("id")
    return (
        default if given is None or (isinstance(given, str) and not given) else snapshot(given, ())
    )


def _find_media(
    record: Record, settings: Settings, conversation: Conversation | None, root: Path
) -> Found:
    if conversation and (conversation.images or conversation.videos):
        return find_sources(conversation.images, conversation.videos, record, root)
    return find_sources(*named_media(record, settings.fields), record, root)


def own_options(value: Any) -> dict[str, Any]:
    """From the value of a record's "lown" key."""
    if isinstance(value, str):  # As a table's cell holds it.
        with suppress(ValueError):
            value = parse(value.encode()) if value.strip() else None
    if value is not None and not isinstance(value, Mapping):
        raise RecordError("bad record options", '"lown" must be an object, such as {"length": 16}.')
    return dict(value or {})


def _all_own_options(
    record: Record, settings: Settings, conversation: Conversation | None
) -> dict[str, Any]:
    own = own_options(record.fields.get("lown"))
    if conversation and conversation.system and own.get("system") is None:
        own["system"] = conversation.system
    if own.get("choices") is not None:
        own["choices"] = questions.option_texts(own["choices"])
    elif settings.fields.choice:
        own["choices"] = questions.choices_of(record, settings.fields)
    if own.get("choices") == []:
        raise RecordError("bad record options", "All of its choices are blank.")
    return own


def _word(
    task: Task, record: Record, prompt: str | None, conversation: Conversation | None
) -> None:
    pictures = len(task.sources)
    if conversation:
        task.turns, task.is_conversation = tuple(conversation.placing(pictures)), True
        task.question = "".join(task.turns[-1].pieces).strip()
    else:
        task.question, turn = questions.ask(record, task.settings, prompt, pictures, task.is_clip)
        task.turns = (turn,)
        if not task.question.strip():
            raise RecordError("no question", "Its question is empty.")


def _check_words(task: Task, config: Config) -> None:
    settings = task.settings
    texts = [piece for turn in task.turns for piece in turn.pieces]
    texts += [settings.system or "", settings.fill or "", *settings.choices]
    if (size := sum(map(len, texts))) > _MOST_CHARACTERS_PER_ROW * config.sequence_limit:
        task.question = None
        raise RecordError(
            "prompt too long",
            f"A prompt of {size:,} characters is past this model's limit of "
            f"{config.sequence_limit:,} rows.",
        )
    if not all(map(is_unicode, texts)):
        raise RecordError("bad question", "The question holds half of a Unicode surrogate pair.")
