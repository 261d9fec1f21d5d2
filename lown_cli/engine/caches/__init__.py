"""The caches that `--cache` names. `--help` reads them, so they import no torch."""

from lown_cli.engine.caches.cache import Cache
from lown_cli.engine.caches.fast_dllm import FastDllm
from lown_cli.engine.caches.prefix import Prefix

CACHES = {cache.name: cache for cache in (Cache, FastDllm, Prefix)}
