import os
import re
from functools import cache

import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

from lown_cli import Model
from lown_cli.commands.main import main
from tests.parity_checkpoint import write_checkpoint
from tests.support import PARITY

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and is_required_here(item.nodeid):
        report.outcome, report.longrepr = "failed", f"CI must run this test: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.skipped and is_required_here(collector.nodeid):
        report.outcome, report.longrepr = "failed", f"CI must run these tests: {report.longrepr}"
    return report


def is_required_here(test):
    """Elsewhere, tests that need a browser or Ray are skipped if it is missing."""
    return "LOWN_CI" in os.environ and bool(
        re.search(r"test_ray|report|browser", test.split("::")[0])
    )


@pytest.fixture(scope="session")
def checkpoint_of(tmp_path_factory):
    @cache
    def build(family):
        folder = tmp_path_factory.mktemp("checkpoint")
        write_checkpoint(PARITY / family, folder)
        return folder

    return build


@pytest.fixture(scope="session")
def model_of(checkpoint_of):
    """Loaded models by family (or "demo") and keywords, in float32 on the CPU unless told."""
    opened = []

    @cache
    def load(pack, /, **keywords):
        name = pack if pack == "demo" else checkpoint_of(pack)
        opened.append(Model(name, **({"device": "cpu", "dtype": "float32"} | keywords)))
        return opened[-1]

    yield load
    for model in opened:
        model.close()


@pytest.fixture
def demo(model_of):
    return model_of("demo")


@pytest.fixture
def lown():
    """Runs the command in this process, and checks its exit status."""

    def run(*args, status=0):
        outcome = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
        assert outcome.exit_code == status, outcome.stderr
        return outcome

    return run


@pytest.fixture
def forbid_loading(monkeypatch):
    """Once this is called, the test fails if any weights are loaded."""

    def refuse(*_):
        pytest.fail("the weights were loaded")

    return lambda: monkeypatch.setattr("lown_cli.engine.start.start_engine", refuse)
