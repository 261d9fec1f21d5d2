"""The rules that `--decoder` names. A new one is a file in this folder, and its line below."""

from importlib import import_module

from lown_cli.decoding.rule import Rule

_FILES = (
    "lown",
    "baseline",
    "threshold",
    "klass",
    "routing_only",
    "periodic",
    "at_random",
)


def _rule_in(file: str) -> type[Rule]:
    module = import_module(f"{__package__}.{file}")
    return next(rule for rule in Rule.__subclasses__() if rule.__module__ == module.__name__)


RULES = {rule.name: rule for rule in map(_rule_in, _FILES)}
