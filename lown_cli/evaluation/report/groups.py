"""Sorts runs by the input that they answer, and joins each input's results item by item."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import islice

from lown_cli.evaluation.report.runs import Line, Run
from lown_cli.results.result import Media

# How many results with one key are tried for their media.
_TRIED = 20


def _digests(line: Line) -> tuple[str, ...]:
    return tuple(filter(None, (media.get("sha256") for media in line.media)))


# Surest first. Ids may repeat or move, a failure has no media, a collection may have moved between
# two runs, and two runs may put different questions to the same records.
_KEYS: tuple[Callable[[Line], Hashable], ...] = (
    lambda line: (line.record, line.question, _digests(line)),
    lambda line: (line.record, line.question),
    lambda line: _digests(line) and (line.question, _digests(line)),
    lambda line: line.record,
)


@dataclass(slots=True)
class ReportItem:
    # The result whose question and media are shown.
    shown: Line
    # By the run's place in its group.
    lines: dict[int, Line] = field(default_factory=dict)


@dataclass
class Group:
    runs: list[Run] = field(default_factory=list)
    items: list[ReportItem] = field(default_factory=list)

    def match(self, run: Run) -> dict[int, int]:
        """The place among the items of each line of the run that has one."""
        matched: dict[int, int] = {}
        for key in _KEYS:
            taken, waiting = set(matched.values()), defaultdict[Hashable, deque[int]](deque)
            if len(taken) in (len(self.items), len(run.lines)):
                break
            for place, item in enumerate(self.items):
                if place not in taken and (own := key(item.shown)):
                    waiting[own].append(place)
            for number, line in enumerate(run.lines):
                if number not in matched and (queue := waiting.get(key(line))):
                    for place in islice(queue, _TRIED):
                        if all(map(_may_be_same, line.media, self.items[place].shown.media)):
                            matched[number] = place
                            queue.remove(place)
                            break
        return matched

    def add(self, run: Run, matched: dict[int, int]) -> None:
        for number, line in enumerate(run.lines):
            if number not in matched:
                self.items.append(ReportItem(line))
            item = self.items[matched.get(number, -1)]
            item.lines[len(self.runs)] = line
            if line.media and not item.shown.media:
                item.shown = line
        self.runs.append(run)


def _may_be_same(one: Media, other: Media) -> bool:
    if "sha256" in one and "sha256" in other:
        return one["sha256"] == other["sha256"]
    # Release 0.1.0 wrote no digests.
    paths = {str(one["path"]), str(other["path"])}
    return one["bytes"] == other["bytes"] and (
        len(paths) == 1 or not all(map(os.path.exists, paths))
    )


def grouped(runs: Sequence[Run]) -> list[Group]:
    """A run joins the group that has half of its items, unless a comparison kept them apart."""
    groups: list[Group] = []
    for run in runs:
        known = [group for group in groups if _same_input(group, run)]
        for group in known or [group for group in groups if _same_input(group, run) is None]:
            matched = group.match(run)
            if known or 2 * len(matched) >= min(len(run.lines), len(group.items)):
                break
        else:
            groups.append(group := Group())
            matched = {}
        group.add(run, matched)
    return groups


def _same_input(group: Group, run: Run) -> bool | None:
    """None if no comparison's index says."""
    names = {each.origin.input for each in group.runs if each.path.parent == run.path.parent}
    names.discard(None)
    return run.origin.input in names if run.origin.input and names else None
