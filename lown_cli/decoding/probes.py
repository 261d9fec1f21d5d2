"""Counts how much a decoder's choices depend on the image, without changing any of them."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from lown_cli.decoding.passes import Decoder, Pass
from lown_cli.decoding.slots import Commit, Slots


@dataclass
class Dependence:
    """After each FULL step: would TEXT-ONLY have committed the same tokens?"""

    follows: ClassVar[str] = "baseline"
    slots: int = 0
    agreeing_slots: int = 0
    steps: int = 0
    dependent_steps: int = 0

    def applies_to(self, commit: Commit) -> bool:
        return commit.full

    def count(self, tokens: int, changed: int, age: int) -> None:
        self.slots += tokens
        self.agreeing_slots += tokens - changed
        self.steps += 1
        self.dependent_steps += changed > 0


@dataclass
class Audit:
    """After each step that skipped FULL: would a fresh FULL have committed the same tokens?"""

    follows: ClassVar[str] = "lown"
    accepted: int = 0
    changed: int = 0
    # The same two counts, by the number of steps since the anchor.
    by_age: dict[str, Any] = field(default_factory=dict)

    def applies_to(self, commit: Commit) -> bool:
        return not commit.full

    def count(self, tokens: int, changed: int, age: int) -> None:
        self.accepted += tokens
        self.changed += changed
        of_age = self.by_age.setdefault(str(age), {"accepted": 0, "changed": 0})
        of_age["accepted"] += tokens
        of_age["changed"] += changed


PROBES: dict[str, type[Dependence | Audit]] = {"dependence": Dependence, "audit": Audit}


def probed(decoder: Decoder, slots: Slots, probe: Dependence | Audit) -> Decoder:
    """Follows `decoder`, and after a step runs the other kind of pass on what that step saw."""
    passes: tuple[Pass, ...] | None = next(decoder)
    age = 0
    while passes:
        seen, steps_done = passes[0], len(slots.trace)
        try:
            passes = decoder.send((yield passes))
        except StopIteration:
            passes = None
        if len(slots.trace) == steps_done:
            continue
        commit = slots.trace[-1]
        age = 0 if commit.full else age + 1
        if probe.applies_to(commit):
            (other,) = yield (replace(seen, full=not commit.full, is_probe=True),)
            changed = sum(other.tokens[slot] != slots.tokens[slot] for slot in commit.positions)
            probe.count(len(commit.positions), changed, age)
