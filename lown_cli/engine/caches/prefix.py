"""LaViDa's cache."""

from dataclasses import dataclass

from lown_cli.decoding.passes import Pass
from lown_cli.engine.caches.cache import Cache


@dataclass(frozen=True)
class Prefix(Cache):
    """Run the prompt once, alone, and keep its keys and values. This is LaViDa's method."""

    name = "prefix"
    stores = True

    def rows_to_compute(self, request: Pass, built_by: Pass | None, prompt: int) -> list[range]:
        answer = range(prompt, prompt + len(request.tokens))
        return [answer] if built_by else [range(prompt), answer]
