"""What every decoding rule declares."""

from dataclasses import dataclass
from typing import ClassVar

from lown_cli.decoding.passes import Decoder
from lown_cli.decoding.slots import Slots
from lown_cli.options import Method


@dataclass(frozen=True)
class Rule(Method):
    # False for a rule that ignores each step's quota. It then takes neither --steps nor --shift.
    follows_schedule: ClassVar[bool] = True
    # False for a rule that may fill fewer slots than the quota, and so take more than --steps.
    meets_quota: ClassVar[bool] = True
    # False for a rule that runs FULL passes only. `--dry-run` counts on these three.
    runs_text_only: ClassVar[bool] = True

    def decode(self, slots: Slots) -> Decoder:
        """Fills `slots`, yielding the passes that it wants on the way."""
        raise NotImplementedError
