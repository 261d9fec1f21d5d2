"""What the engine is given for one item, and what it gives back."""

from dataclasses import dataclass

from lown_cli.decoding.passes import Decoder
from lown_cli.errors import RecordError
from lown_cli.models.views import Picture
from lown_cli.settings import Settings


@dataclass(frozen=True, eq=False)
class Job:
    prompt: list[list[int]]  # pieces of text, with one picture between each pair
    pictures: list[Picture]
    decoder: Decoder
    settings: Settings
    # Only jobs of one run share tower runs: their pruning is the same, and their times compare.
    run: int = 0


@dataclass
class Account:
    full_passes: int = 0
    text_only_passes: int = 0
    visual_tokens: int = 0
    kept_visual_tokens: int = 0
    flops: int = 0
    probe_flops: int = 0
    prune_flops: int = 0
    encode_seconds: float = 0.0
    decode_seconds: float = 0.0
    latency_seconds: float = 0.0


@dataclass(frozen=True)
class Finished:
    job: Job
    account: Account
    error: RecordError | None
