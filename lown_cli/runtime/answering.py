"""Builds the engine's job for a task, and the answer once that job is done."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from statistics import fmean
from string import ascii_uppercase
from typing import Any, cast

from lown_cli.decoding.choice import Choice
from lown_cli.decoding.probes import PROBES, probed
from lown_cli.decoding.slots import Slots
from lown_cli.engine.job import Job
from lown_cli.errors import RecordError
from lown_cli.inputs.tasks import Task
from lown_cli.models.prompt import Vocabulary
from lown_cli.results.result import Answer, describe, wording
from lown_cli.runtime.draft import Draft
from lown_cli.runtime.media_worker import Decoded


class Answering:
    """One task, from its prompt to its answer. Raises `RecordError` if it cannot be put."""

    def __init__(self, task: Task, decoded: Decoded, vocabulary: Vocabulary) -> None:
        self.task, self.decoded, self._vocabulary = task, decoded, vocabulary
        settings, pictures = task.settings, decoded.pictures
        options = zip(ascii_uppercase, settings.choices, strict=False)
        suffix = "".join(f"\n{letter}. {text}" for letter, text in options) + settings.suffix
        prompt = vocabulary.conversation(task.turns, suffix, settings.system)
        self._draft = Draft(vocabulary, settings.fill, settings.length)
        content = repr((prompt, [picture.digest for picture in pictures])).encode()
        self.slots = slots = Slots(
            vocabulary.mask,
            partial(_holds_stop, vocabulary, settings.stop),
            self._draft.tokens,
            steps=settings.steps,
            block_length=settings.block_length,
            shift=settings.shift,
            free_from=self._draft.free_from,
            endings=vocabulary.endings,
            seed=hashlib.sha256(content).digest(),
        )
        self._choice = Choice(self._letters()) if settings.choices else None
        self._probe = PROBES[settings.probe]() if settings.probe else None
        decoder = (self._choice or settings.decoder).decode(slots)
        if self._probe and not self._choice:
            decoder = probed(decoder, slots, self._probe)
        length, cache, pruner = len(slots.tokens), settings.cache, settings.prune
        self.job = Job(
            prompt, pictures, decoder, length, cache, pruner, settings.max_looks, task.run
        )

    def answer(self, starved_seconds: float) -> Answer:
        task, account = self.task, self.job.account
        tokens, texts, said = self._chosen() if self._choice else self._written()
        asked = wording(task)
        answer: dict[str, Any] = {
            "id": task.id,
            "question": asked.pop("question"),
            **said,
            "confidence": self._confidence(texts),
            "full_passes": account.full_passes,
            "text_only_passes": account.text_only_passes,
            "looks": account.looks,
            "visual_tokens": account.visual_tokens,
            "flops": account.flops,
            "seconds": {
                "load": round(self.decoded.seconds, 6),
                "encode": round(account.encode_seconds, 6),
                "decode": round(account.decode_seconds, 6),
                "latency": round(account.latency_seconds, 6),
                "starved": round(starved_seconds, 6),
            },
        }
        if task.shorter_tries:
            answer["shorter_tries"] = task.shorter_tries
        if task.settings.prune:
            answer["pruning"] = {"kept": account.kept_visual_tokens, "flops": account.prune_flops}
        if self._probe:
            answer["probe"] = asdict(self._probe) | {"flops": account.probe_flops}
        if task.trace:
            answer |= self._trace(tokens, texts)
        sources = zip(task.sources, self.decoded.digests, strict=True)
        media = [{**describe(source, digest), **self.decoded.details} for source, digest in sources]
        rest = {"media": media, "settings": task.settings.as_json, "input": task.input}
        return cast(Answer, answer | asked | rest)

    def _letters(self) -> tuple[int, ...]:
        letters = ascii_uppercase[: len(self.task.settings.choices)]
        tokens = [token for letter in letters for token in self._vocabulary.encode(letter)]
        if self._vocabulary.spell(tokens) != list(letters):
            raise RecordError("no letters", "This model has no token for each option's letter.")
        return tuple(tokens)

    def _chosen(self) -> tuple[list[int], list[str], dict[str, Any]]:
        assert self._choice
        index = self._choice.index
        chosen = {"letter": ascii_uppercase[index], "probabilities": [*self._choice.probabilities]}
        said = {"answer": self.task.settings.choices[index], "choice": chosen, "finish": "stop"}
        return self.slots.tokens[:1], [ascii_uppercase[index]], said

    def _written(self) -> tuple[list[int], list[str], dict[str, Any]]:
        """The answer's tokens, each one's text up to any stop, and what the result says of them."""
        vocabulary, start = self._vocabulary, self.slots.free_from
        filled = _before(self.slots.tokens[start:], vocabulary.mask)
        free = (
            _before(filled, vocabulary.end_of_turn) if vocabulary.stops_at_end_of_turn else filled
        )
        ending = vocabulary.decode(free)
        stops = (ending.index(stop) for stop in self.task.settings.stop if stop in ending)
        cut = min(stops, default=None)
        has_ended = self._draft.is_closed or cut is not None or vocabulary.end_of_turn in filled
        said = self._draft.read(self.slots.tokens, ending[:cut])
        fixed = self.slots.tokens[: start - self._draft.is_closed]
        texts = vocabulary.spell(fixed)
        for text in vocabulary.spell(free):
            if cut is not None and cut <= 0:
                break
            texts.append(text[:cut])
            cut = None if cut is None else cut - len(text)
        tokens = [*fixed, *free][: len(texts)]
        return tokens, texts, said | {"finish": "stop" if has_ended else "length"}

    def _confidence(self, texts: list[str]) -> dict[str, float]:
        """Of the tokens that show in the answer. For an empty one, of the token that ended it."""
        known, hidden = self.slots.confidence, self._vocabulary.special
        shown = [
            known[slot]
            for slot in range(len(texts))
            if slot in known and self.slots.tokens[slot] not in hidden
        ]
        shown = shown or [known[min(known)]]
        return {"mean": round(fmean(shown), 6), "min": round(min(shown), 6)}

    def _trace(self, tokens: list[int], texts: list[str]) -> dict[str, Any]:
        known = self.slots.confidence
        return {
            "trace": [asdict(commit) for commit in self.slots.trace],
            "tokens": texts,
            "token_ids": tokens,
            "token_confidence": [
                round(known[slot], 6) if slot in known else None for slot in range(len(texts))
            ],
        }


def _holds_stop(vocabulary: Vocabulary, stops: Sequence[str], run: Sequence[int]) -> bool:
    if vocabulary.stops_at_end_of_turn and vocabulary.end_of_turn in run:
        return True
    # Stops are matched as text, since one string can be tokenised in many ways.
    text = vocabulary.decode(run) if stops else ""
    return any(stop in text for stop in stops)


def _before(tokens: list[int], token: int) -> list[int]:
    return tokens[: tokens.index(token)] if token in tokens else tokens
