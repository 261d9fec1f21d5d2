"""Reduces logits to a token and a confidence per slot on the device, then fetches them at once."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lown_cli.decoding.passes import Prediction
from lown_cli.engine.divergence import Divergences
from lown_cli.engine.span import Span
from lown_cli.engine.transfer import to_device

SOFTMAX_ROWS = 256


def reduce_logits(
    logits: Tensor, spans: Sequence[Span], suppressed: Tensor, divergences: Divergences
) -> Tensor:
    """A column for each open slot: its token, confidence and divergence, then any candidates'
    probabilities. Confidence is NaN if a logit is not finite.
    """
    lowest, highest = logits.amin(dim=1), logits.amax(dim=1)  # On a CPU, aminmax is far slower.
    logits.index_fill_(1, suppressed, -math.inf)
    tokens, confidence = _best(logits, spans)
    confidence = confidence.where(lowest.isfinite() & highest.isfinite(), math.nan)
    divergence = torch.full_like(confidence, math.inf)
    first = 0
    for span in spans:
        own = slice(first, first := first + len(span.slots))
        if span.slots and span.request.wants_divergence:
            divergence[own] = divergences.measure(span, logits[own])
    reduced = torch.stack([tokens.double(), confidence, divergence])
    if any(span.request.candidates for span in spans):
        return torch.cat([reduced, _among_candidates(logits, spans).T])
    return reduced


def _best(logits: Tensor, spans: Sequence[Span]) -> tuple[Tensor, Tensor]:
    """Each slot's most probable token that is not barred from it, and that token's probability."""
    barred = [(span.request.barred, slot) for span in spans for slot in span.slots]
    is_barred = np.array([bool(bar and slot in bar.slots) for bar, slot in barred])
    # All passes of an engine bar the same tokens.
    tokens = next((np.array(bar.tokens) for bar, _ in barred if bar), None)
    best = []
    for first in range(0, len(logits), SOFTMAX_ROWS):
        probabilities = _probabilities(logits[first : first + SOFTMAX_ROWS])
        if tokens is not None:
            rows = np.flatnonzero(is_barred[first : first + SOFTMAX_ROWS])
            places = (rows[:, None] * logits.shape[1] + tokens).ravel()
            probabilities.view(-1).index_fill_(0, to_device(places, logits.device), -1)
        best.append(probabilities.max(dim=1))
    return torch.cat([each.indices for each in best]), torch.cat([each.values for each in best])


def _among_candidates(logits: Tensor, spans: Sequence[Span]) -> Tensor:
    """Slots x candidates. Shorter lists are padded with -1, which gets no probability."""
    lists = [span.request.candidates for span in spans for _ in span.slots]
    longest = max(map(len, lists))
    padded = np.array([[*own, *[-1] * (longest - len(own))] for own in lists])
    tokens = to_device(padded, logits.device)
    return _probabilities(logits.gather(1, tokens.clamp(min=0)).masked_fill(tokens < 0, -math.inf))


def _probabilities(logits: Tensor) -> Tensor:
    # Confident slots crowd near 1, where float32 would lose their order.
    return torch.softmax(logits, dim=1, dtype=torch.float64)


def fetch(reduced: Tensor, spans: Sequence[Span]) -> dict[Span, Prediction | None]:
    """The round's one transfer to the host. None stands for logits that were not finite."""
    tokens, confidence, divergence, *candidates = reduced.tolist()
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
                tuple(row[own.start] for row in candidates[: len(span.request.candidates)]),
            )
    return predictions
