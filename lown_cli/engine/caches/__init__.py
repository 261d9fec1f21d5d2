"""The caches that `--cache` names. `--help` reads these declarations, so they import no torch."""

from dataclasses import dataclass

from lown_cli.options import Method, option


@dataclass(frozen=True)
class Cache(Method):
    """Compute every row of every pass."""

    name = "none"


@dataclass(frozen=True)
class FastDllm(Cache):
    """Keep the keys and values of the rows before the current block."""

    name = "fast-dllm"
    also_compared = ("threshold cache=fast-dllm", "lown cache=fast-dllm factor=1")
    refresh: int = option(32, "Steps between rebuilds of the cache.")


@dataclass(frozen=True)
class Prefix(Cache):
    """Run the prompt once, alone, and keep its keys and values. This is LaViDa's method."""

    name = "prefix"


CACHES = {cache.name: cache for cache in (Cache, FastDllm, Prefix)}
