"""Every option of a run, gathered from the declarations, and the checks between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lown_cli.decoding.own_rule import own_rule
from lown_cli.decoding.probes import PROBES
from lown_cli.decoding.rules import RULES
from lown_cli.engine.caches import CACHES
from lown_cli.engine.pruning import PRUNERS
from lown_cli.errors import LownError
from lown_cli.options import Method, Option, build, flag, is_set, options_of, refuse_unknown
from lown_cli.settings.fields import Fields
from lown_cli.settings.form import parse_form
from lown_cli.settings.settings import Settings

# A rule that follows no schedule takes neither of these.
SCHEDULE_OPTIONS = ("steps", "shift")


@dataclass(frozen=True)
class Chooser:
    """An option that picks one method of a kind."""

    methods: Mapping[str, type[Method]]
    default: str | None
    help: str

    @property
    def option(self) -> Option:
        return Option(str, self.help, self.default, tuple(self.methods), group="Methods")


CHOOSERS = {
    "decoder": Chooser(RULES, "lown", "The decoding rule, or your own as FILE.py:NAME."),
    "cache": Chooser(CACHES, "none", "Reuse the prompt's keys and values. Changes answers."),
    "prune": Chooser(PRUNERS, None, "Drop visual rows. Changes answers."),
}
_PLAIN = options_of(Fields) | options_of(Settings)
# Methods may share an option's name. The chosen method's own declaration checks the value.
METHOD_OPTIONS = {
    name: option
    for chooser in CHOOSERS.values()
    for method in chooser.methods.values()
    for name, option in options_of(method).items()
}
OPTIONS = {name: chooser.option for name, chooser in CHOOSERS.items()} | _PLAIN | METHOD_OPTIONS
TASK_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.of_task)
RECORD_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.per_record)
assert not METHOD_OPTIONS.keys() & {*_PLAIN, *CHOOSERS}, "a method's option needs a new name"


def chosen_method(kind: str, given: Mapping[str, Any]) -> Any:
    """The decoder, cache or pruner that `given` names, with its own options."""
    chooser = CHOOSERS[kind]
    if (name := given.get(kind, chooser.default)) is None:
        return None
    if kind == "decoder" and (callable(name) or ":" in str(name)):
        return own_rule(name)
    return build(chooser.methods[chooser.option.check(flag(kind), name)], given)


def check_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were set, each checked alone and against the rest."""
    refuse_unknown(given, OPTIONS)
    options = {name: value for name, value in given.items() if is_set(value)}
    methods = {kind: chosen_method(kind, options) for kind in CHOOSERS}
    declared = _PLAIN | {
        name: option
        for method in filter(None, methods.values())
        for name, option in options_of(type(method)).items()
    }
    for name in [name for name in options if name not in CHOOSERS]:
        if name not in declared:
            raise LownError(f"{flag(name)} needs {_owners(name)}.")
        options[name] = declared[name].check(flag(name), options[name])
    rule = methods["decoder"]
    if "probe" in options and (needed := PROBES[options["probe"]].follows) != rule.name:
        raise LownError(f"--probe {options['probe']} needs --decoder {needed}.")
    if not rule.follows_schedule and options.keys() & SCHEDULE_OPTIONS:
        raise LownError(
            f"--decoder {rule.name} takes as many steps as it needs: drop --steps and --shift."
        )
    if "fill" in options:
        parse_form(options["fill"])
    for one, other in (("fill", "choice"), ("image", "video"), ("messages", "prompt")):
        if one in options and other in options:
            raise LownError(f"Give {flag(one)} or {flag(other)}, not both.")
    return options


def without_unused(options: Mapping[str, Any], method: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, less those that the rule which `method` names would refuse as unused."""
    rule = RULES.get(str(method.get("decoder")))
    unused = SCHEDULE_OPTIONS if rule and not rule.follows_schedule else ()
    return {name: value for name, value in options.items() if name not in unused}


def _owners(name: str) -> str:
    owners = {
        kind: [each for each, method in chooser.methods.items() if name in options_of(method)]
        for kind, chooser in CHOOSERS.items()
    }
    return " or ".join(f"{flag(kind)} {' or '.join(each)}" for kind, each in owners.items() if each)
