"""The options that say where in a record its question, media and id are."""

from dataclasses import dataclass

from lown_cli.options import option

_TEMPLATE = {"metavar": "TEMPLATE", "group": "Records", "of_task": True}


@dataclass(frozen=True)
class Fields:
    question: tuple[str, ...] = option(
        (),
        "The question for records that have none. Repeated, each is asked of every record.",
        group="Common",
        of_task=True,
    )
    prompt: tuple[str, ...] = option(
        (), "The question, made from a record's fields: 'Alt text: {txt}'. Repeatable.", **_TEMPLATE
    )
    question_key: str = option(
        "question", "The key that holds the question.", metavar="KEY", group="Records", of_task=True
    )
    image: str | None = option(None, "The picture, such as 'png/{imgname}'.", **_TEMPLATE)
    video: str | None = option(None, "The clip, such as 'videos/{q_uid}.mp4'.", **_TEMPLATE)
    id: str | None = option(None, "The result's id, such as '{question_id}'.", **_TEMPLATE)
    messages: str | None = option(None, "A conversation, such as '{body.messages}'.", **_TEMPLATE)
    choice: tuple[str, ...] = option(
        (),
        "An option to choose from, such as yes or '{candidates}'. Repeatable.",
        **_TEMPLATE | {"group": "The answer"},
    )


def literal(text: str) -> str:
    """The template that gives this text."""
    return text.replace("{", "{{").replace("}", "}}")
