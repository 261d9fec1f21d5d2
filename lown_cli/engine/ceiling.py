"""The most that an item can cost, known before any weights are loaded."""

import json
from collections.abc import Sequence

from lown_cli.decoding.passes import Pass
from lown_cli.engine.caches import Cache
from lown_cli.engine.flops import Cost
from lown_cli.engine.planner import Planner
from lown_cli.engine.pruning import Pruner
from lown_cli.models.checkpoint import Checkpoint
from lown_cli.models.layout import Layout
from lown_cli.models.loader import Shards, plan_network

# Of SigLIP-400M, the tower of every published model.
PUBLISHED_PATCH = 14
# The largest head of any published model.
PUBLISHED_VOCABULARY = 126464


def most_flops(
    cost: Cost,
    *,
    text_rows: int,
    visual_rows: int,
    length: int,
    steps_by_block: Sequence[tuple[int, int]],
    runs_text_only: bool,
    cache: Cache,
    pruner: Pruner | None,
    max_looks: int | None,
    fixed_rows: int | None = None,
) -> int:
    """An upper bound on a result's `flops`, for a rule that runs each kind of pass once a step.

    `steps_by_block` has each block's first slot and the most steps that it can take. `fixed_rows`
    sums `Layout.count_fixed_rows` over the pictures, and tightens the bound under some pruners.
    """
    first = later = visual_rows
    if pruner:
        fixed = visual_rows if fixed_rows is None else fixed_rows
        first, later = pruner.most_rows(visual_rows, fixed)
    # The worst case runs every pass at every step, since skipping one never adds a rebuild.
    planner, tokens, visual, total = Planner(cache, max_looks), (0,) * length, first, 0
    for block_start, steps in steps_by_block:
        for step in range(steps):
            for full in (True, False) if runs_text_only else (True,):
                request = Pass(full, tokens, (), block_start, step)
                prompt = text_rows + full * visual
                for rows in planner.rows_to_compute(request, prompt):
                    total += cost.reported(len(rows), rows.stop, rows.stop - prompt)
                planner.note_done(request, prompt)
            if visual != later and planner.may_look:
                planner.discard_caches()
            visual = later
    return total


def sizes_of(checkpoint: Checkpoint) -> tuple[Cost, Layout]:
    """From the shards' headers if they are on disk, and otherwise from config.json."""
    config, files = checkpoint.config, checkpoint.files
    paths = [files.folder / name for name in checkpoint.shards]
    if not files.repo or all(path.is_file() for path in paths):
        network = plan_network(config, Shards(paths))
        return Cost.of(network), network.vision.layout
    stated = json.loads(files.require("config.json").read_bytes())
    vocabulary = max(stated.get(key) or 0 for key in ("vocab_size", "embedding_size"))
    cost = Cost(config.layers, config.width, config.mlp_width, vocabulary or PUBLISHED_VOCABULARY)
    return cost, Layout(config, config.tile // PUBLISHED_PATCH)
