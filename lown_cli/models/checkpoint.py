"""Finds a model's files. Opening one reads only its JSON; the weights are fetched on demand."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lown_cli.errors import LownError
from lown_cli.models import fingerprint, hub
from lown_cli.models.catalog import DEMO_FOLDER, PUBLISHED
from lown_cli.models.config import DTYPE_BYTES, Config, read_config


@dataclass(frozen=True)
class Files:
    """A folder, or a hub repository at one commit with its folder in the cache."""

    folder: Path
    repo: str | None = None

    def find(self, name: str) -> Path | None:
        if (self.folder / name).is_file():
            return self.folder / name
        return hub.fetch(self.repo, self.folder.name, name) if self.repo else None

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise LownError(f"The checkpoint {self.repo or self.folder} is missing {name}.")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    # The hub commit, or a fingerprint of a folder's contents.
    revision: str
    config: Config
    files: Files
    shards: tuple[str, ...]
    stored_bytes: int

    @property
    def parameters(self) -> int:
        return self.stored_bytes // DTYPE_BYTES[self.config.dtype]

    def is_revision(self, recorded: object) -> bool:
        """Whether a result that records this revision came from these weights."""
        return recorded == self.revision or recorded == self._sampled_revision

    @cached_property
    def _sampled_revision(self) -> str:
        if self.files.repo:
            return self.revision
        return fingerprint.sampled(*_fingerprinted(self.files, self.shards))

    def fetch_shards(self) -> list[Path]:
        if self.files.repo:
            paths = [self.files.folder / name for name in self.shards]
            cached = sum(path.stat().st_size for path in paths if path.is_file())
            hub.check_disk_space(self.files.repo, self.files.folder, self.stored_bytes - cached)
        return [self.files.require(name) for name in self.shards]


def open_checkpoint(model: str, family: str | None = None) -> Checkpoint:
    """`model` is a known name, a folder or a hub id."""
    name, files = _locate(model)
    config = read_config(_read_json(files.require("config.json")), Path(name).name, family)
    files.require("tokenizer.json")
    shards, stored_bytes = _list_shards(files)
    revision = (
        files.folder.name if files.repo else fingerprint.whole(*_fingerprinted(files, shards))
    )
    return Checkpoint(name, revision, config, files, shards, stored_bytes)


def _locate(model: str) -> tuple[str, Files]:
    if model == "demo":
        return model, Files(DEMO_FOLDER)
    folder = Path(model).expanduser()
    if model in PUBLISHED:
        repo, revision = PUBLISHED[model].repo, PUBLISHED[model].revision
    elif folder.is_dir():
        return str(folder.resolve()), Files(folder.resolve())
    elif model.count("/") == 1 and model[0] not in "./~":
        pinned = {published.repo: published.revision for published in PUBLISHED.values()}
        repo, revision = model, pinned.get(model)
    else:
        known = ", ".join([*PUBLISHED, "demo"])
        raise LownError(f"Unknown model {model!r}: give one of {known}, a hub id or a folder.")
    config = hub.fetch(repo, revision, "config.json", patient=False)
    if config is None:
        raise LownError(f"The checkpoint {repo} is missing config.json.")
    return model, Files(config.parent, repo)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise LownError(f"Cannot read {path} as a JSON object: {error}.") from error


def _list_shards(files: Files) -> tuple[tuple[str, ...], int]:
    path = files.find(hub.INDEX)
    index = _read_json(path) if path else {}
    shards = tuple(sorted(set(index.get("weight_map", {}).values()))) or (hub.SINGLE_SHARD,)
    for shard in shards:
        if Path(shard).name != shard or not shard.endswith(".safetensors"):
            raise LownError(f"{path} lists {shard!r}, which is not a safetensors file beside it.")
    if not path and not files.find(hub.SINGLE_SHARD):
        raise LownError(
            f"The checkpoint {files.repo or files.folder} has neither {hub.INDEX} nor "
            f"{hub.SINGLE_SHARD}. Only safetensors weights are read."
        )
    stated = index.get("metadata", {}).get("total_size")
    return shards, stated or sum(files.require(shard).stat().st_size for shard in shards)


def _fingerprinted(files: Files, shards: tuple[str, ...]) -> tuple[list[Path], list[Path]]:
    small = [files.require(name) for name in ("config.json", "tokenizer.json")]
    return small, [files.require(name) for name in shards]
