"""Starts a private Ray on this machine, or joins an existing cluster."""

import logging
import os
import secrets
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError

OBJECT_STORE_BYTES = 512 * 2**20


def require_ray() -> None:
    if find_spec("ray") is None:
        raise LownError("--workers and --ray need Ray: install the ray extra, or pip install ray.")


@contextmanager
def private_ray(cpus: int, gpus: int) -> Iterator[None]:
    """Listens on loopback only, demands a fresh token, and sends nothing outside."""
    private = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this binds Linux too.
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with tempfile.TemporaryDirectory(prefix="lown-ray-") as home, _environment(private):
        import ray

        # Ray reads that switch once, when it is imported.
        if ray.is_initialized() or sys.modules["ray._private.ray_constants"].ENABLE_RAY_CLUSTER:
            raise LownError(
                'This program uses Ray already: start it yourself, and pass ray="auto".'
            )
        # Even with usage statistics off, Ray asks cloud metadata addresses who it is running on,
        # unless its home folder holds this file. There is no switch for that.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        with _environment({"HOME": home}):
            _initialise(
                "local",
                num_cpus=cpus,
                num_gpus=gpus,
                include_dashboard=False,
                object_store_memory=OBJECT_STORE_BYTES,
            )
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    import ray

    if ray.is_initialized():
        yield
        return
    if address == "local":  # To Ray this means starting one, with none of private_ray's care.
        raise LownError("--ray takes a running cluster's address. For this machine use --workers.")
    _initialise(address)
    try:
        yield
    finally:
        ray.shutdown()


def _initialise(address: str, **options: Any) -> None:
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        # Workers' output would otherwise be printed among the results.
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise LownError(f"Cannot use Ray ({address}): {error}") from error
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray replaces it.


@contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)
