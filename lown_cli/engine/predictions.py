"""Reduces logits to a token and a confidence per slot on the device, then fetches them at once."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from lown_cli.decoding.passes import Prediction
from lown_cli.engine.span import Span

_SOFTMAX_ROWS = 256


def reduce_logits(logits: Tensor, spans: Sequence[Span], suppressed: Tensor) -> Tensor:
    """Rows of token, confidence and divergence. Confidence is NaN if a logit is not finite."""
    lowest, highest = logits.aminmax(dim=1)
    logits.index_fill_(1, suppressed, -math.inf)
    best = [_probabilities(chunk).max(dim=1) for chunk in logits.split(_SOFTMAX_ROWS)]
    tokens = torch.cat([chunk.indices for chunk in best])
    confidence = torch.cat([chunk.values for chunk in best])
    confidence = confidence.where(lowest.isfinite() & highest.isfinite(), math.nan)
    divergence = torch.full_like(confidence, math.inf)
    first = 0
    for span in spans:
        own = slice(first, first := first + len(span.slots))
        if span.slots and span.request.wants_divergence:
            span.logits = logits[own].clone()
            if span.previous_logits is not None:
                now, before = _probabilities(span.logits), _probabilities(span.previous_logits)
                divergence[own] = (now * ((now + 1e-12).log() - (before + 1e-12).log())).sum(1)
    return torch.stack([tokens.double(), confidence, divergence])


def _probabilities(logits: Tensor) -> Tensor:
    # Confident slots crowd near 1, where float32 would lose their order.
    return torch.softmax(logits, dim=1, dtype=torch.float64)


def fetch(reduced: Tensor, spans: Sequence[Span]) -> dict[Span, Prediction | None]:
    """The round's one transfer to the host. None stands for logits that were not finite."""
    tokens, confidence, divergence = reduced.tolist()
    predictions: dict[Span, Prediction | None] = {}
    first = 0
    for span in spans:
        own = slice(first, first := first + len(span.slots))
        if math.isnan(sum(confidence[own])):
            predictions[span] = None
        elif span.slots:
            predictions[span] = Prediction(
                dict(zip(span.slots, map(int, tokens[own]), strict=True)),
                dict(zip(span.slots, confidence[own], strict=True)),
                dict(zip(span.slots, divergence[own], strict=True))
                if span.request.wants_divergence
                else None,
            )
    return predictions
