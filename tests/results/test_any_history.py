"""Whatever was edited, moved, replaced or killed before, a finished file equals a fresh run's.

A stand-in answers each task with what it was shown and a serial number, so no model runs.
"""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random

import pytest

from lown_cli.inputs.collection import Collection
from lown_cli.inputs.tasks import Task
from lown_cli.results.journal import Journal
from lown_cli.results.lines import read_results
from lown_cli.results.output import open_results
from lown_cli.results.result import Outcome, describe
from lown_cli.runtime.work import Scope, work_for
from tests.support import write_jsonl


class Killed(BaseException):
    pass


class World:
    def __init__(self, folder, rng, model, monkeypatch):
        self.folder, self.rng, self.model = folder, rng, model
        self.media, self.out = folder / "media", folder / "out.jsonl"
        self.media.mkdir()
        self.records, self.serials = [], count()
        self.paid = {}  # by serial number: what was shown
        self.fuse = None  # how many more writes a run makes before it is killed
        for name in "abc":
            self.replace_file(name)
        for owner, name in (
            (Journal, "append"),
            (Journal, "clear"),
            (Path, "replace"),
            (Path, "unlink"),
        ):
            monkeypatch.setattr(owner, name, self.mortal(getattr(owner, name)))

    def mortal(self, write):
        def run(target, *args, **keywords):
            if self.fuse is not None:
                self.fuse -= 1
                if self.fuse == -1 and write.__name__ == "append":
                    write(target, args[0][:-9])
                if self.fuse < 0:  # The dead do not clean up, either.
                    raise Killed
            return write(target, *args, **keywords)

        return run

    def new_record(self):
        rng = self.rng
        record = {"image": rng.choice("aabbccx"), "question": rng.choice(["Who?", "Why?"])}
        return record | rng.choice([{}, {"id": rng.randrange(3)}, {"reference": rng.random()}])

    def replace_file(self, name):
        (self.media / name).write_text(self.rng.choice("1234"))
        os.utime(self.media / name, (0, 0))

    def change(self):
        rng, records = self.rng, self.records
        match rng.randrange(7):
            case 0 | 1:
                for _ in range(3):
                    records.insert(rng.randint(0, len(records)), self.new_record())
            case 2:
                self.records = [record for record in records if rng.random() < 0.6]
            case 3:
                rng.shuffle(records)
            case 4:
                self.records = [record | {"reference": rng.random()} for record in records]
            case 5:
                self.replace_file(rng.choice("abc"))
            case 6:
                move = rng.choice([shutil.move, shutil.copytree])
                self.media = Path(move(self.media, self.folder / f"media{next(self.serials)}"))

    def run(self, out, scope=Scope(), overwrite=False):  # noqa: B008
        settings, checkpoint = self.model.settings({}), self.model.checkpoint
        records = Collection([write_jsonl(self.folder / "in.jsonl", self.records)], self.media)
        known = (
            {self.paid[serial] for serial in self.stored()}
            if out == self.out and not overwrite
            else ()
        )
        with open_results(out, checkpoint, settings, overwrite=overwrite) as output:
            for piece in work_for(
                records.records(), settings, checkpoint.config, output=output, scope=scope
            ):
                if not isinstance(piece, Task):
                    output.write(piece)
                    continue
                shown, serial = (
                    f"{piece.question} {piece.sources[0].path.read_text()}",
                    next(self.serials),
                )
                assert shown not in known, "a stored answer was computed again"
                output.write(Outcome(answer_to(piece, shown, serial)))
                if out == self.out:
                    self.paid[serial] = shown

    def stored(self):
        files = filter(Path.exists, (self.out, self.folder / "out.unused.jsonl"))
        return [
            each["seconds"] for file in files for each in read_results(file) if "answer" in each
        ]


def answer_to(task, shown, serial):
    return {
        "id": task.id,
        "question": task.question,
        "answer": shown,
        "finish": "stop",
        "seconds": serial,
        "media": [describe(source, source.sha256) for source in task.sources],
        "settings": task.settings.as_json,
        "input": task.input,
    }


def without_serials(path):
    return [result | {"seconds": None} for result in read_results(path)]


@pytest.mark.parametrize("seed", range(25))
def test_any_series_of_edits_moves_kills_and_resumes(tmp_path, demo, monkeypatch, seed):
    rng = Random(seed)
    world = World(tmp_path, rng, demo, monkeypatch)
    for _ in range(20):
        world.change()
        scope = rng.choice([Scope()] * 4 + [Scope(limit=2), Scope((1, 2))])
        overwrite, before = rng.random() < 0.1, dict(world.paid)
        world.fuse = rng.choice([None, rng.randrange(3), rng.randrange(12)])
        with suppress(Killed):
            world.run(world.out, scope, overwrite)
        is_finished, world.fuse = world.fuse is None or world.fuse >= 0, None

        stored = set(world.stored())
        for serial in world.paid.keys() - stored:
            # Only --overwrite may drop an answer, and only for a new one to the same question.
            assert overwrite
            assert world.paid.pop(serial) in {world.paid[new] for new in stored - before.keys()}
        if is_finished and scope == Scope() and not overwrite:
            (fresh := tmp_path / "fresh.jsonl").unlink(missing_ok=True)
            world.run(fresh)
            assert without_serials(world.out) == without_serials(fresh)
            assert not list(tmp_path.glob(".lown-*"))
