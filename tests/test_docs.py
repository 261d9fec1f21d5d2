"""The docs say what the product does."""

import re
import shlex
import shutil

from lown_cli.commands.reference import reference
from tests.support import ROOT, SAMPLES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run: make docs"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_readmes_demo_commands_run_as_typed(lown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAMPLES, "sample_inputs")
    commands = re.findall(r"^lown (.*(?:--model demo|lown-compare).*)$", PAGES[0].read_text(), re.M)
    assert len(commands) >= 4
    for command in commands:
        words = shlex.split(command, comments=True)
        lown(
            *(
                path
                for word in words
                for path in (sorted(tmp_path.glob(word)) if "*" in word else [word])
            )
        )


def test_the_python_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[0])
    assert "The tallest bar in the chart is red." in capsys.readouterr().out
