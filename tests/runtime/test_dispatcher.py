"""Retries and restarts, with stand-ins for the worker processes."""

from concurrent.futures import Future
from random import Random

import pytest

from lown_cli import LownError
from lown_cli.inputs.tasks import Task
from lown_cli.results.result import Outcome
from lown_cli.runtime.cluster.dispatcher import MOST_DEATHS_IN_A_ROW, Dispatcher
from lown_cli.runtime.ordering import Request
from lown_cli.settings.settings import Settings


class FakeRemote:
    """Dies on a task for which `is_fatal`, and then answers nothing more."""

    def __init__(self, is_fatal, start_error=None):
        self.is_fatal, self.start_error, self.is_dead = is_fatal, start_error, False

    def start(self):
        future = Future()
        future.set_result(self.start_error)
        return future

    def answer(self, task):
        future = Future()
        self.is_dead |= self.is_fatal(task.id)
        if self.is_dead:
            future.set_exception(RuntimeError("the worker died"))
        else:
            future.set_result(Outcome({"id": task.id, "answer": "yes"}))
        return future

    def kill(self):
        self.is_dead = True


def run(spawn, count, workers=2):
    dispatcher = Dispatcher(spawn, workers, in_flight_each=6)
    requests = [Request(Task(number, "Line", {}, Settings("", "", ""))) for number in range(count)]
    for request in requests:
        dispatcher.submit(request)
    return [dispatcher.wait_for(request).result for request in requests]


@pytest.mark.parametrize("seed", range(20))
def test_only_the_records_that_kill_their_worker_fail(seed):
    rng = Random(seed)
    fatal = set(rng.sample(range(60), 2))
    results = run(lambda: FakeRemote(fatal.__contains__), 60, workers=rng.randint(1, 3))
    assert [result["id"] for result in results] == list(range(60))
    assert {result["id"] for result in results if "error" in result} == fatal


def test_restarts_are_bounded():
    spawned = []

    def spawn():
        spawned.append(FakeRemote(lambda _: True))
        return spawned[-1]

    with pytest.raises(LownError, match="keeps dying"):
        run(spawn, 100)
    assert len(spawned) == 2 * MOST_DEATHS_IN_A_ROW


def test_a_worker_that_cannot_load_stops_the_run_with_its_reason():
    with pytest.raises(LownError, match="Not enough memory"):
        run(lambda: FakeRemote(bool, LownError("Not enough memory")), 1)


def test_a_cancelled_request_is_taken_back_from_its_worker():
    class Slow(FakeRemote):
        def answer(self, task):
            return super().answer(task) if task.id else Future()

        def cancel(self, answer):
            cancelled.append(answer)

    cancelled, dispatcher = [], Dispatcher(lambda: Slow(lambda _: False), 1, in_flight_each=6)
    slow, quick = (Request(Task(number, "Line", {}, Settings("", "", ""))) for number in range(2))
    dispatcher.submit(slow)
    dispatcher.submit(quick)
    dispatcher.wait_for(quick)
    slow.cancel()
    dispatcher.drop_cancelled()
    assert len(cancelled) == 1
    dispatcher.close()
    with pytest.raises(LownError, match="closed"):
        dispatcher.wait_for(slow)
