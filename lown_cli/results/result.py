"""The result of a task. Its keys are the public format, which docs/records.md describes."""

from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict, TypeGuard

from lown_cli.errors import RecordError
from lown_cli.inputs.questions import prompts_of
from lown_cli.inputs.tasks import Task
from lown_cli.media.source import Source
from lown_cli.models.prompt import split_question


class Seconds(TypedDict):
    load: float
    encode: float
    decode: float
    latency: float
    starved: NotRequired[float]


class Media(TypedDict):
    path: str | None
    bytes: int | None
    record: NotRequired[int]
    member: NotRequired[str]
    files: NotRequired[list[str | None]]
    sha256: NotRequired[str]
    stamp: NotRequired[str]
    reader: NotRequired[str]
    frames: NotRequired[list[int]]


class Confidence(TypedDict):
    mean: float
    min: float


class Chosen(TypedDict):
    letter: str
    probabilities: list[float]


class TracedStep(TypedDict):
    full: bool
    positions: list[int]


class Answer(TypedDict):
    """Release 0.1.0 wrote no `question`, `confidence` or `looks`, and no digests."""

    id: Any
    question: NotRequired[str]
    answer: str
    choice: NotRequired[Chosen]
    fields: NotRequired[dict[str, str]]
    finish: str
    confidence: NotRequired[Confidence]
    full_passes: int
    text_only_passes: int
    looks: NotRequired[int]
    visual_tokens: int
    flops: int
    seconds: Seconds
    shorter_tries: NotRequired[list[dict[str, Any]]]
    pruning: NotRequired[dict[str, int]]
    probe: NotRequired[dict[str, Any]]
    trace: NotRequired[list[TracedStep]]
    tokens: NotRequired[list[str]]
    token_ids: NotRequired[list[int]]
    token_confidence: NotRequired[list[float | None]]
    turns: NotRequired[list[dict[str, Any]]]
    media: list[Media]
    settings: dict[str, Any]
    input: Any


class Failure(TypedDict):
    id: Any
    question: NotRequired[str]
    error: str
    settings: dict[str, Any]
    input: Any


Result = Answer | Failure


def is_answer(result: Result) -> TypeGuard[Answer]:
    return "error" not in result


def error_of(result: Result) -> str | None:
    return None if is_answer(result) else str(result.get("error"))


@dataclass(slots=True)
class Outcome:
    """A result, with what only the run that gave it needs to know."""

    result: Result
    # For a failure: what the summary groups it by.
    cause: str | None = None
    # For an answer that an earlier run stored: which one it is, and whether its line is unchanged.
    stored: int | None = None
    is_unchanged: bool = False
    # False for an answer that is only carried along, such as another shard's.
    is_asked: bool = True
    # How many of its shorter tries an earlier run paid for.
    inherited_tries: int = 0


def failed(task: Task, error: RecordError) -> Outcome:
    is_one_of_several = task.question and len(prompts_of(task.settings.fields)) > 1
    asked: Any = {"question": task.question} if is_one_of_several else {}
    message, settings = f"{task.origin}: {error}", task.settings.as_json
    failure = Failure(id=task.id, **asked, error=message, settings=settings, input=task.input)
    return Outcome(failure, error.cause)


def describe(source: Source, sha256: str) -> Media:
    """Where it is, and what it is. Its bytes never go into a result."""
    media = Media(path=source.name, bytes=source.size, sha256=sha256)
    if source.path and source.record:
        media["record"] = source.record
    if source.part and source.part != f"record {source.record}":
        media["member"] = source.part
    if source.frames and not source.path:
        media["files"] = [frame.name if frame.file else None for frame in source.frames]
    if source.stamp:
        media["stamp"] = source.stamp
    return media


def wording(task: Task) -> dict[str, Any]:
    """The result's keys for what was asked. `turns` is there if `question` may not tell it all."""
    question, first = task.question or "", task.turns[0]
    is_plain = [*first.pieces] == split_question(question, len(task.sources))
    if is_plain and not task.is_conversation:
        return {"question": question}
    turns = [{"role": turn.role, "text": list(turn.pieces)} for turn in task.turns]
    return {"question": question, "turns": turns}


def question_of(result: Result) -> str:
    if "question" in result:
        return result["question"]
    record, settings = result["input"], result["settings"]
    own = record.get(settings.get("question_key")) if isinstance(record, dict) else None
    return own if isinstance(own, str) and own.strip() else str(settings.get("question") or "")


def is_clip(answer: Answer) -> bool:
    return any("frames" in media for media in answer["media"])


def is_cut_off(answer: Answer) -> bool:
    return answer["finish"] == "length"


def device_seconds(answer: Answer) -> float:
    """An answer's share of the device's busy time."""
    return answer["seconds"]["encode"] + answer["seconds"]["decode"]


def cost_of_try(answer: Answer) -> dict[str, Any]:
    """What `shorter_tries` keeps of an answer that ran out of slots."""
    return {
        "length": answer["settings"]["length"],
        "full_passes": answer["full_passes"],
        "text_only_passes": answer["text_only_passes"],
        "flops": answer["flops"],
        "seconds": round(device_seconds(answer), 6),
    }
