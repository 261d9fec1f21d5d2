"""What every cache declares. By itself, it is no cache at all."""

from dataclasses import dataclass
from typing import ClassVar

from lown_cli.decoding.passes import Pass
from lown_cli.options import Method


@dataclass(frozen=True)
class Cache(Method):
    """Compute every row of every pass."""

    name = "none"
    # Whether the keys and values of the rows that it computes are stored for later passes.
    stores: ClassVar[bool] = False

    def rows_to_compute(self, request: Pass, built_by: Pass | None, prompt: int) -> list[range]:
        """The pass has `prompt` rows and then the answer's. Each range attends up to its own end.

        A range that starts at row 0 builds the cache. `built_by` is the last pass that did so.
        """
        return [range(prompt + len(request.tokens))]
