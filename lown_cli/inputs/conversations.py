"""Reads a conversation in OpenAI's, ShareGPT's or LLaVA's form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lown_cli.errors import RecordError
from lown_cli.inputs.json_text import parse
from lown_cli.models.prompt import Turn, after_pictures, split_question

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model"), "assistant"),
}
_MARKER = re.compile("<image>|<video>")
_IMAGE_PARTS, _VIDEO_PARTS = ("image_url", "image", "input_image"), ("video_url", "video")


@dataclass
class Conversation:
    """Up to the last user turn. A reply after that is the reference, and is left out."""

    system: str | None = None
    turns: list[Turn] = field(default_factory=list)
    # Media that its own parts bring.
    images: list[Any] = field(default_factory=list)
    videos: list[Any] = field(default_factory=list)

    def placing(self, pictures: int) -> list[Turn]:
        """Its turns, with the pictures where parts or markers put them, or else at the start."""
        turns = self.turns
        if placed := sum(len(turn.pieces) - 1 for turn in turns):
            if placed != pictures:
                raise _bad(f"It places {placed} pictures, but the record has {pictures}.")
            return turns
        asked = [turn for turn in turns if turn.role == "user"]
        markers = sum(len(_MARKER.findall(turn.pieces[0])) for turn in asked)
        if markers == pictures:
            return [
                Turn("user", tuple(after_pictures(_MARKER.split(turn.pieces[0]))))
                if turn.role == "user"
                else turn
                for turn in turns
            ]
        if markers and len(asked) > 1:
            raise _bad(f"It has {markers} <image> markers for {pictures} pictures.")
        first = Turn("user", tuple(split_question(asked[0].pieces[0], pictures)))
        return [first if turn is asked[0] else turn for turn in turns]


def read_conversation(messages: Any) -> Conversation:
    if isinstance(messages, str):  # As a table's cell holds it.
        try:
            messages = parse(messages.encode(errors="replace"))
        except ValueError:
            raise _bad("It must be a list of messages, not text.") from None
    if not isinstance(messages, list | tuple):
        raise _bad(f"It must be a list of messages, not {messages!r:.60}.")
    roles = list(map(_role, messages))
    if "user" not in roles:
        raise _bad("It has no user turn to answer.")
    conversation = Conversation()
    for role, message in zip(
        roles[: len(roles) - roles[::-1].index("user")], messages, strict=False
    ):
        pieces = _pieces(message.get("content", message.get("value")), conversation)
        if pieces == ("",):
            continue
        if (
            role == "system"
            and len(pieces) == 1
            and not (conversation.turns or conversation.system)
        ):
            conversation.system = pieces[0]
        else:
            conversation.turns.append(Turn(role, pieces))
    if pieces == ("",):
        raise _bad("Its last user turn is empty.")
    return conversation


def _role(message: Any) -> str:
    name = message.get("role", message.get("from")) if isinstance(message, Mapping) else None
    if (role := _ROLES.get(str(name).lower())) is None:
        raise _bad(f"A message's role must be system, user or assistant, not {name!r:.60}.")
    return role


def _pieces(content: Any, conversation: Conversation) -> tuple[str, ...]:
    pieces = [""]
    parts: Any = content if isinstance(content, list | tuple) else [content or ""]
    for part in parts:
        kind = part.get("type") if isinstance(part, Mapping) else None
        text = part.get("text") if kind in ("text", "input_text", "output_text") else part
        if isinstance(text, str):
            pieces[-1] += "\n" * bool(pieces[-1] and text) + text
        elif kind in _IMAGE_PARTS or kind in _VIDEO_PARTS:
            value = part.get(kind) or part.get("image_url") or part.get("url") or part.get("path")
            # A part with no value marks the place of one of the record's own pictures.
            if value := value.get("url", value) if isinstance(value, Mapping) else value:
                (conversation.images if kind in _IMAGE_PARTS else conversation.videos).append(value)
            pieces[-1] += "\n" * bool(pieces[-1])
            pieces.append("")
        else:
            raise _bad(f"Its parts must be text, images or video, not {kind or part!r:.60}.")
    pieces[0] = pieces[0].lstrip()
    pieces[-1] = pieces[-1].rstrip()
    return tuple(pieces)


def _bad(problem: str) -> RecordError:
    return RecordError("bad conversation", f"The conversation cannot be used. {problem}")
