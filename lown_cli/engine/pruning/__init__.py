"""The pruners that `--prune` names. `--help` reads these declarations, so they import no torch."""

from dataclasses import dataclass

from lown_cli.options import Method, option


@dataclass(frozen=True)
class Pruner(Method):
    keep: float


@dataclass(frozen=True)
class RedVtp(Pruner):
    """After the first FULL pass, keep the visual rows that the answer attended to most."""

    name = "redvtp"
    keep: float = option(0.5, "The share of visual rows kept.", low=0.001, high=1)


@dataclass(frozen=True)
class ZooPrune(Pruner):
    """Before any pass, keep the visual rows that are most sensitive and most unlike each other."""

    name = "zoo-prune"
    keep: float = option(1 / 3, "The share of visual rows kept.", low=0.001, high=1)


PRUNERS = {pruner.name: pruner for pruner in (RedVtp, ZooPrune)}
