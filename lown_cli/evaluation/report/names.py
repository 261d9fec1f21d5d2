"""Names the runs of one input."""

from collections.abc import Sequence
from pathlib import Path

from lown_cli.evaluation.methods import label, method_of
from lown_cli.evaluation.report.runs import Run

# Besides its method, what can set a run apart.
_TELLING = ("dtype", "preset", "length", "block_length", "max_length", "frames", "fps", "steps")


def method_name(run: Run) -> str:
    """By its own settings alone, so that no other file can change what it is called."""
    if run.origin.setting:
        return run.origin.setting
    return label(method_of(run.settings)) if "decoder" in run.settings else run.path.stem


def model_name(run: Run) -> str:
    return Path(str(run.settings.get("model", ""))).name


def names_of(runs: Sequence[Run]) -> list[str]:
    """Its method, with the budget where that differs and no comparison explains it."""
    methods = [method_name(run) for run in runs]
    names = []
    for run, method in zip(runs, methods, strict=True):
        twins = [each for each, other in zip(runs, methods, strict=True) if other == method]
        peers = twins if run.origin.setting else runs
        differing = {
            key: value
            for key in _TELLING
            if (value := run.settings.get(key))
            and any(each.settings.get(key) != value for each in peers)
            and not (key in ("steps", "block_length") and value == run.settings.get("length"))
        }
        if any(model_name(each) != model_name(run) for each in peers):
            differing["model"] = model_name(run)
        if len({each.settings.get("decoder_source") for each in twins}) > 1:
            differing["source"] = str(run.settings.get("decoder_source"))[:8]
        names.append(label({"decoder": method} | differing))
    return [
        f"{name} ({run.path})" if names.count(name) > 1 else name
        for name, run in zip(names, runs, strict=True)
    ]
