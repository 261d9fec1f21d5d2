"""Builds the engine's job for a task, and the result once that job is done."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from lown_cli.decoding.probes import PROBES, probed
from lown_cli.decoding.slots import Slots
from lown_cli.engine.job import Account, Job
from lown_cli.inputs.tasks import Task
from lown_cli.models.prompt import Vocabulary
from lown_cli.results.result import Result
from lown_cli.runtime.media_worker import Loaded


class Answer:
    """One task's answer, while it is being decoded."""

    def __init__(self, task: Task, loaded: Loaded, vocabulary: Vocabulary) -> None:
        self._task, self._loaded, self._vocabulary = task, loaded, vocabulary
        settings = task.settings
        self._slots = Slots(
            vocabulary.mask,
            partial(_holds_stop, vocabulary, list(settings.stop)),
            [vocabulary.mask] * settings.length,
            steps=settings.steps,
            block_length=settings.block_length,
            shift=settings.shift,
        )
        self._probe = PROBES[settings.probe]() if settings.probe else None

    def job(self) -> Job:
        task, pictures = self._task, self._loaded.pictures
        prompt = self._vocabulary.prompt(task.question, len(pictures), task.settings.suffix)
        content = repr((prompt, [picture.digest for picture in pictures])).encode()
        self._slots.seed = hashlib.sha256(content).digest()
        settings = task.settings
        decoder = settings.decoder.decode(self._slots)
        if self._probe:
            decoder = probed(decoder, self._slots, self._probe)
        return Job(
            prompt,
            pictures,
            decoder,
            settings.length,
            settings.cache,
            settings.prune,
            settings.max_looks,
            task.run,
        )

    def result(self, account: Account) -> Result:
        task, vocabulary = self._task, self._vocabulary
        filled = _before(self._slots.tokens, vocabulary.mask)
        tokens = (
            _before(filled, vocabulary.end_of_turn) if vocabulary.stops_at_end_of_turn else filled
        )
        whole = vocabulary.decode(tokens)
        cut = min((whole.index(stop) for stop in task.settings.stop if stop in whole), default=None)
        result: Result = {
            "id": task.id,
            "answer": whole[:cut].strip(),
            "finish": "stop" if cut is not None or vocabulary.end_of_turn in filled else "length",
            "full_passes": account.full_passes,
            "text_only_passes": account.text_only_passes,
            "looks": account.looks,
            "visual_tokens": account.visual_tokens,
            "flops": account.flops,
            "seconds": {
                "load": round(self._loaded.seconds, 6),
                "encode": round(account.encode_seconds, 6),
                "decode": round(account.decode_seconds, 6),
                "latency": round(account.latency_seconds, 6),
            },
        }
        if task.settings.prune:
            result["pruning"] = {"kept": account.kept_visual_tokens, "flops": account.prune_flops}
        if self._probe:
            result["probe"] = asdict(self._probe) | {"flops": account.probe_flops}
        if task.trace:
            result |= self._trace(tokens, cut)
        return result | {
            "media": [file | self._loaded.details for file in task.media],
            "settings": task.settings.as_json,
            "input": task.entry.record,
        }

    def _trace(self, tokens: list[int], cut: int | None) -> dict[str, Any]:
        texts: list[str] = []
        for text in self._vocabulary.spell(tokens):
            if cut is not None and cut <= 0:
                break
            texts.append(text[:cut])
            cut = None if cut is None else cut - len(text)
        trace = [asdict(commit) for commit in self._slots.trace]
        return {"trace": trace, "tokens": texts, "token_ids": tokens[: len(texts)]}


def _holds_stop(vocabulary: Vocabulary, stops: list[str], run: Sequence[int]) -> bool:
    if vocabulary.stops_at_end_of_turn and vocabulary.end_of_turn in run:
        return True
    # Stops are matched as text, since one string can be tokenised in many ways.
    text = vocabulary.decode(run) if stops else ""
    return any(stop in text for stop in stops)


def _before(tokens: list[int], token: int) -> list[int]:
    return tokens[: tokens.index(token)] if token in tokens else tokens
