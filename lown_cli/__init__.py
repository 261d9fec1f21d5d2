"""Batch captioning and visual question answering with diffusion vision-language models."""

from typing import TYPE_CHECKING, Any

from lown_cli.errors import LownError

if TYPE_CHECKING:
    from lown_cli.api import Model

__all__ = ["LownError", "Model"]


def __getattr__(name: str) -> Any:
    # Imported on first use: torch takes seconds, and `lown --help` must not wait for it.
    if name == "Model":
        from lown_cli.api import Model

        return Model
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
