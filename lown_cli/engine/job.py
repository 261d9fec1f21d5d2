"""What the engine is given for one answer, and the account that it keeps of its cost."""

from dataclasses import dataclass, field

from lown_cli.decoding.passes import Decoder
from lown_cli.engine.caches import Cache
from lown_cli.engine.pruning import Pruner
from lown_cli.errors import RecordError
from lown_cli.models.views import Picture


@dataclass
class Account:
    full_passes: int = 0
    text_only_passes: int = 0
    looks: int = 0  # passes that computed the visual rows
    visual_tokens: int = 0
    kept_visual_tokens: int = 0
    flops: int = 0
    probe_flops: int = 0
    prune_flops: int = 0
    encode_seconds: float = 0.0
    decode_seconds: float = 0.0
    latency_seconds: float = 0.0


@dataclass(eq=False)
class Job:
    prompt: list[list[int]]  # pieces of text, with one picture between each pair
    pictures: list[Picture]
    decoder: Decoder
    length: int  # the answer's rows, given text included
    cache: Cache = field(default_factory=Cache)
    pruner: Pruner | None = None
    max_looks: int | None = None
    # Jobs of different runs share no tower runs, so that the runs' times can be compared.
    run: int = 0
    # The engine fills these in.
    account: Account = field(default_factory=Account)
    error: RecordError | None = None
