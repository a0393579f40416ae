"""Scores of any type as probabilities."""

from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.scaling import Scaling

# numpy reduces a short last axis slowly; up to this length, going column by column is faster.
_SHORT_AXIS = 12
# A smaller sum counts as zero, so that no export has to divide denormal numbers.
EMPTY_TOTAL = 1e-100


def class_max(values: Floats) -> Floats:
    """The maximum over the last axis, which is kept."""
    if values.shape[-1] > _SHORT_AXIS:
        return np.asarray(values.max(axis=-1, keepdims=True))
    highest = values[..., :1].copy()
    for k in range(1, values.shape[-1]):
        np.maximum(highest, values[..., k : k + 1], out=highest)
    return highest


def class_sum(values: Floats) -> Floats:
    """The sum over the last axis, which is kept."""
    totals = values.reshape(-1, values.shape[-1]) @ np.ones(values.shape[-1])
    return totals.reshape(*values.shape[:-1], 1)


def softmax(logits: Floats) -> Floats:
    """Over the last axis."""
    powers: Floats = np.exp(logits - class_max(logits))
    powers /= class_sum(powers)
    return powers


def normalise(shares: Floats) -> Floats:
    """Scale non-negative values to sum to 1 over the last axis. All zeros become uniform."""
    totals = class_sum(shares)
    empty = totals < EMPTY_TOTAL
    if empty.any():
        return np.asarray((shares + empty) / (totals + empty * shares.shape[-1]))
    return shares / totals


def to_probabilities(
    scores: Floats, score_types: Sequence[str], scaling: Scaling | None = None
) -> Floats:
    """[n, M, N] probabilities, as a new array.

    Margins become `softmax(scale · scores + offsets)`. Any other scores are clipped at zero,
    multiplied by `exp(offsets)`, and divided by their sum over the classes.
    """
    shares = np.maximum(scores, 0.0)
    if scaling is not None and scaling.offsets.any():
        shares *= scaling.factors
    probabilities = normalise(shares)
    if margins := [j for j, kind in enumerate(score_types) if kind == "margin"]:
        logits = scores[:, margins]
        if scaling is not None:
            logits = logits * scaling.margin_scales[margins, None] + scaling.offsets[margins]
        probabilities[:, margins] = softmax(logits)
    return probabilities
