"""One forward over the spans of a round. Nothing here waits for the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lown_cli.engine.attention import PackedAttention
from lown_cli.engine.kernels import Kernels
from lown_cli.engine.pool import KeyValuePool
from lown_cli.engine.span import Span
from lown_cli.engine.transfer import to_device
from lown_cli.models.backbone import Backbone


def open_slot_logits(
    backbone: Backbone, spans: Sequence[Span], pool: KeyValuePool, kernels: Kernels
) -> Tensor:
    """Logits for the open slots of each span in turn. `spans` are in packing order."""
    tokens: list[int] = []
    outputs: list[int] = []
    answer_rows, first_row = [], 0
    for span in spans:
        answer = span.request.tokens[max(0, span.start - span.answer_start) :] if span.slots else ()
        tokens += answer
        answer_rows.append(len(answer))
        slot_zero = first_row + span.answer_start - span.start
        outputs += [slot_zero + slot for slot in span.slots]
        first_row += span.rows
    positions = [span.prompt.positions[span.start : span.stop] for span in spans]
    indices = to_device(np.concatenate([tokens, outputs, *positions]), backbone.norm.weight.device)
    token_ids, output_rows, row_positions = indices.split([len(tokens), len(outputs), first_row])

    parts = []
    for span, embedded in zip(spans, backbone.embedding(token_ids).split(answer_rows), strict=True):
        parts += [span.prompt.rows, embedded] if span.start == 0 else [embedded]
    attend = PackedAttention(spans, output_rows, len(backbone.blocks), pool, kernels)
    return backbone.head(backbone(torch.cat(parts), row_positions, attend, output_rows))
