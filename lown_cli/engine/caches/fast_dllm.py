"""Fast-dLLM's cache."""

from dataclasses import dataclass

from lown_cli.decoding.passes import Pass
from lown_cli.engine.caches.cache import Cache
from lown_cli.options import option


@dataclass(frozen=True)
class FastDllm(Cache):
    """Keep the keys and values of the rows before the current block."""

    name = "fast-dllm"
    stores = True
    also_compared = ("threshold cache=fast-dllm", "lown cache=fast-dllm factor=1")
    refresh: int = option(32, "Steps between rebuilds of the cache.")

    def rows_to_compute(self, request: Pass, built_by: Pass | None, prompt: int) -> list[range]:
        is_fresh = (
            built_by is not None
            and built_by.block_start == request.block_start
            and request.step - built_by.step < self.refresh
        )
        first = prompt + request.block_start if is_fresh else 0
        return [range(first, prompt + len(request.tokens))]
