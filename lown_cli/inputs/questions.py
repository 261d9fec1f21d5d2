"""Works out what a record asks."""

from contextlib import suppress
from typing import Any

from lown_cli.errors import LownError, RecordError
from lown_cli.inputs.conversations import Conversation, read_conversation
from lown_cli.inputs.hints import keys_of, question_hint
from lown_cli.inputs.record import Record
from lown_cli.inputs.sources import listed
from lown_cli.inputs.templates import as_text, field_of, is_one_field, parse_template, render
from lown_cli.models.prompt import Turn, split_question
from lown_cli.settings.fields import Fields, literal
from lown_cli.settings.presets import PRESETS
from lown_cli.settings.settings import Settings


def check_templates(settings: Settings) -> None:
    """Refuses, before any record is read, what would fail them all."""
    named = settings.fields
    single = filter(None, (named.image, named.video, named.id, named.messages))
    for template in (*named.prompt, *named.choice, *single):
        parse_template(template)
    if len(named.choice) == 1 and not is_one_field(named.choice[0]):
        raise LownError("Give --choice once for each option, or name a list: '{candidates}'.")
    if settings.captioning and not (named.question or named.prompt):
        if named.choice:
            raise LownError("--choice needs --question.")
        if not PRESETS[settings.preset or "detailed"].caption:
            raise LownError(f"--preset {settings.preset} needs --question.")


def prompts_of(named: Fields) -> list[str | None]:
    """A template for each result that a record gives. None stands for the record's own question."""
    if named.prompt or len(named.question) > 1:
        return [*map(literal, named.question), *named.prompt]
    return [None]


def conversation_of(record: Record, settings: Settings) -> Conversation | None:
    named = settings.fields
    if named.messages:
        return read_conversation(render(named.messages, record))
    if named.question or named.prompt or settings.captioning or _own_question(record, settings):
        return None
    messages = record.fields.get("messages") or record.fields.get("conversations")
    return read_conversation(messages) if messages else None


def ask(
    record: Record, settings: Settings, prompt: str | None, pictures: int, is_clip: bool
) -> tuple[str, Turn]:
    """The question as results show it, and as a turn with the pictures in place."""
    if prompt is not None and not is_one_field(prompt):
        # Only the template's own markers place pictures: one inside a field's value is text.
        pieces = [
            as_text(render(piece, record), piece) for piece in split_question(prompt, pictures)
        ]
        pieces[0] = pieces[0].lstrip()
        pieces[-1] = pieces[-1].rstrip()
        return render(prompt, record), Turn("user", tuple(pieces))
    if prompt is not None:
        question = as_text(render(prompt, record), prompt)
    else:
        question = _own_question(record, settings) or _fallback(record, settings, is_clip)
    return question, Turn("user", tuple(split_question(question, pictures)))


def choices_of(record: Record, named: Fields) -> list[str]:
    return option_texts(
        [each for template in named.choice for each in listed(render(template, record))]
    )


def option_texts(values: Any) -> list[str]:
    # Each option has one line of the prompt.
    return [" ".join(as_text(value, "choices").split()) for value in listed(values)]


def _own_question(record: Record, settings: Settings) -> str | None:
    key, question = settings.fields.question_key, None
    if not settings.captioning or key != Fields.question_key:
        with suppress(KeyError):
            question = field_of(record, key)
    if question is not None and not isinstance(question, str):
        raise RecordError("bad question", f"{key!r} must be text, not {question!r:.60}.")
    return question if question and question.strip() else None


def _fallback(record: Record, settings: Settings, is_clip: bool) -> str:
    named = settings.fields
    if named.question:
        return named.question[0]
    if settings.captioning and (wording := PRESETS[settings.preset or "detailed"].caption):
        return wording.format("video" if is_clip else "image")
    if named.question_key in record.fields:
        raise RecordError("no question", f"Its {named.question_key!r} is empty. Give --question.")
    keys, hint = keys_of(record.fields, named.question_key), question_hint(record.fields)
    raise RecordError("no question", f"It has no {named.question_key!r}. {keys} {hint}")
