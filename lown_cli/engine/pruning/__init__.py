"""The pruners that `--prune` names. `--help` reads them, so they import torch only when run."""

from lown_cli.engine.pruning.pruner import Pruner
from lown_cli.engine.pruning.redvtp import RedVtp
from lown_cli.engine.pruning.zoo_prune import ZooPrune

PRUNERS: dict[str, type[Pruner]] = {pruner.name: pruner for pruner in (RedVtp, ZooPrune)}
