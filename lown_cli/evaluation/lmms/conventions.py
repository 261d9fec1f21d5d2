"""How each family's authors prompt their model in lmms-eval, and tidy its replies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lown_cli.errors import LownError
from lown_cli.evaluation.lmms.benchmarks import BUILTIN_BUDGETS
from lown_cli.models.config import Config
from lown_cli.models.family import Family
from lown_cli.models.lavida import LAVIDA
from lown_cli.settings.catalog import without_unused

# What is read from a task's generation settings. The rest, `until` included, is discarded.
TASK_KEYS = ("length", "steps", "block_length", "shift", "frames", "fps", "stop", "think")
UNLISTED_LENGTH = 2
LAVIDA_BLOCK = 128
# Overriding a key drops the values that were chosen for it: with length=64, a task's 16 steps go.
_DEPENDENTS = {"length": ("steps", "block_length"), "frames": ("fps",)}


@dataclass(frozen=True)
class Plan:
    tag: str  # goes after the prompt
    options: dict[str, Any]  # for `Model.answer`


def plan(
    config: Config, task: str, generation: Mapping[str, Any], model_args: Mapping[str, Any]
) -> Plan:
    """`model_args` override the task's `generation` settings, which override the family's."""
    family = config.family
    if (written_for := generation.get("family", family.name)) != family.name:
        raise LownError(
            f"{task} was written for {written_for}, but the model is {family.name}. "
            f"Run: lown lmms-tasks FOLDER --model {family.name}"
        )
    own = {key: generation[key] for key in TASK_KEYS if key in generation}
    options = _overlay(_family_defaults(config, task, generation), own)
    options = _overlay(without_unused(options, model_args), model_args)
    if isinstance(stop := options.get("stop"), str):
        options["stop"] = [stop.replace("\\n", "\n")]
    if family is LAVIDA and isinstance(length := options.get("length"), int):
        options.setdefault("block_length", min(LAVIDA_BLOCK, length))
    think = options.pop("think", False)
    if not isinstance(think, bool):
        raise LownError(f"think must be true or false, not {think!r:.60}.")
    tag = family.reasoning_tag if think else family.direct_tag
    return Plan(tag if think or generation.get("tagged", True) else "", options)


def tidy(answer: str, family: Family) -> str:
    return (answer.lstrip("!") if family is LAVIDA else answer.removesuffix(".")).strip()


def _family_defaults(config: Config, task: str, generation: Mapping[str, Any]) -> Mapping[str, Any]:
    if config.answer_length:
        return {"length": config.answer_length}
    if budget := BUILTIN_BUDGETS[config.family.name].get(task):
        return budget
    if config.family is LAVIDA:
        return {"length": generation["max_new_tokens"]} if "max_new_tokens" in generation else {}
    return {"length": UNLISTED_LENGTH}


def _overlay(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    outdated = tuple(key for name in over for key in _DEPENDENTS.get(name, ()))
    return _without(under, outdated) | dict(over)


def _without(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}
