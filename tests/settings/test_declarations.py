"""A method that is declared once appears everywhere."""

import json
import shutil
import subprocess
import sys

import pytest

from lown_cli.settings.catalog import CHOOSERS
from lown_cli.settings.resolve import longer
from tests.support import ROOT, charts, write_jsonl

NEW_RULE = '''
from dataclasses import dataclass
from lown_cli.decoding.baseline import by_confidence
from lown_cli.decoding.rule import Rule
from lown_cli.options import option

@dataclass(frozen=True)
class Early(Rule):
    """Look at the first steps only."""

    name = "early"
    first_steps: int = option(3, "How many.")

    def decode(self, slots):
        return by_confidence(slots, lambda step: step < self.first_steps)
'''
USES = """
from click.testing import CliRunner
from lown_cli.commands.main import main
from lown_cli.evaluation.lmms.arguments import read_arguments
from lown_cli.evaluation.methods import EVERY_METHOD
assert "early" in EVERY_METHOD
assert read_arguments({"decoder": "early", "first_steps": 2}).overrides["first_steps"] == 2
assert "--first-steps N  How many. [default: 3]" in CliRunner().invoke(main, "answer -h").stdout
main("answer in.jsonl --model demo --decoder early --first-steps 2".split())
"""


def test_a_new_rule_with_an_option_is_one_file_and_one_line(tmp_path):
    folder = shutil.copytree(ROOT / "lown_cli", tmp_path / "lown_cli") / "decoding"
    (folder / "early.py").write_text(NEW_RULE)
    rules = folder / "rules.py"
    rules.write_text(rules.read_text().replace('    "klass",\n', '    "klass",\n    "early",\n'))
    write_jsonl(tmp_path / "in.jsonl", charts(1))
    result = json.loads(subprocess.check_output([sys.executable, "-c", USES], cwd=tmp_path))
    assert (result["full_passes"], result["settings"]["first_steps"]) == (2, 2)


def test_help_puts_common_options_first_and_each_methods_own_under_it(lown):
    sections = lown("answer", "--help").stdout.split("\n\n")
    headed = {text.partition(":\n")[0]: text for text in sections if ":\n" in text}
    assert next(iter(headed)) == "Common"
    assert "--out " in headed["Common"]
    assert [title for title, text in headed.items() if "--factor X" in text] == [
        "--decoder lown",
        "--decoder threshold",
    ]
    assert all(f"--decoder {name}" in headed for name in CHOOSERS["decoder"].methods)


def test_a_rule_with_no_schedule_is_never_refused_over_steps(demo):
    options = {"decoder": "threshold", "preset": "reason", "block_length": 3}
    [result] = demo.answer([charts(1)[0] | {"lown": {"steps": 7}}], **options)
    assert result["settings"]["steps"] == 96


@pytest.mark.parametrize(
    ("options", "tries"),
    [
        ({"length": 8, "steps": 4, "max_length": 24}, [(16, 8, 16, None), (24, 12, 24, None)]),
        ({"length": 8, "block_length": 4, "max_length": 18}, [(16, 16, 4, None)]),
        ({"fill": "[[a:2]] b [[c:2]]", "max_length": 8}, [(8, 8, None, "[[a:2]] b [[c:6]]")]),
        ({"fill": "[[a:2]].", "max_length": 8}, []),
    ],
)
def test_longer_tries_keep_the_pace_and_the_blocks(demo, options, tries):
    settings, seen = demo.settings(options), []
    while settings := longer(settings):
        seen.append((settings.length, settings.steps, settings.block_length, settings.fill))
    assert seen == tries
