"""Fetches single files from the Hugging Face hub, through its cache."""

import json
import shutil
from pathlib import Path

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    GatedRepoError,
    HFValidationError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from lown_cli.errors import LownError

INDEX = "model.safetensors.index.json"
SINGLE_SHARD = "model.safetensors"


def fetch(repo: str, revision: str | None, name: str, *, patient: bool = True) -> Path | None:
    """The file's place in the cache, or None if the repository has no such file.

    A download retries for half a minute. Unless `patient`, a hub out of reach is reported at once.
    """
    if (
        name == INDEX
        and _cached(repo, revision, SINGLE_SHARD)
        and not _cached(repo, revision, name)
    ):
        return None  # Known without asking the hub, which may be out of reach.
    try:
        if not patient and try_to_load_from_cache(repo, name, revision=revision) is None:
            get_hf_file_metadata(hf_hub_url(repo, name, revision=revision))
        return Path(hf_hub_download(repo, name, revision=revision))
    except RemoteEntryNotFoundError:
        return None
    except GatedRepoError as error:
        raise LownError(
            f"{repo} is gated. Accept its terms on its Hugging Face page, and then log in with "
            "`hf auth login` or set HF_TOKEN."
        ) from error
    except (RepositoryNotFoundError, RevisionNotFoundError, HFValidationError) as error:
        raise LownError(
            f"{repo} is neither a folder nor a model that you can read on the Hugging Face hub."
        ) from error
    except Exception as error:  # The hub's HTTP client, and so its errors, vary by release.
        reason = " ".join(str(error.__cause__ or error).split()) or type(error).__name__
        raise LownError(
            f"Cannot download {name} of {repo} from the Hugging Face hub ({reason:.300}). "
            "Check the network, or give --model a folder. Files that were fetched whole are kept."
        ) from error


def check_disk_space(repo: str, folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise LownError(
            f"Downloading {repo} needs {needed / 1e9:.1f} GB, but only {free / 1e9:.1f} GB is free "
            f"at {folder}. Free some space, or point HF_HOME at a larger disk."
        )


def is_downloaded(repo: str, revision: str | None) -> bool:
    shards = {SINGLE_SHARD}
    if index := _cached(repo, revision, INDEX):
        shards = set(json.loads(index.read_bytes())["weight_map"].values())
    return all(_cached(repo, revision, name) for name in {*shards, "tokenizer.json"})


def _cached(repo: str, revision: str | None, name: str) -> Path | None:
    path = try_to_load_from_cache(repo, name, revision=revision)
    return Path(path) if isinstance(path, str) else None
