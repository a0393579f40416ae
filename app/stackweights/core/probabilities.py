"""Scores of any type as probabilities."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.scaling import Scaling

# numpy is slow along a short last axis. Up to this length, rows go innermost in memory instead.
_SHORT_AXIS = 12
_FEW_CELLS = 256
# A smaller sum counts as zero, so that no export has to divide denormal numbers.
EMPTY_TOTAL = 1e-100


def quick_order(values: Floats) -> Literal["F", "K"]:
    """The memory order in which arithmetic across the last axis is quickest."""
    return "F" if values.shape[-1] <= _SHORT_AXIS and len(values) > 1 else "K"


def has_rows_innermost(values: Floats) -> bool:
    return values.strides[0] == values.itemsize


def _is_slow_to_reduce(values: Floats) -> bool:
    return values.size > _FEW_CELLS and values.strides[-1] == values.itemsize


def class_max(values: Floats) -> Floats:
    """The maximum over the last axis, which is kept."""
    if values.shape[-1] <= _SHORT_AXIS and _is_slow_to_reduce(values):
        values = np.asfortranarray(values)
    highest: Floats = np.maximum.reduce(values, axis=-1, keepdims=True)
    return highest


def class_sum(values: Floats) -> Floats:
    """The sum over the last axis, which is kept."""
    if _is_slow_to_reduce(values):
        totals = values.reshape(-1, values.shape[-1]) @ np.ones(values.shape[-1])
        return totals.reshape(*values.shape[:-1], 1)
    summed: Floats = np.add.reduce(values, axis=-1, keepdims=True)
    return summed


def weighted_sum(weights: Floats, each: Floats) -> Floats:
    """[n, N] from [M] weights and [n, M, N] values, in either memory order."""
    if has_rows_innermost(each):
        return (weights @ each.T).T
    return weights @ each


def weighted_rows(weights: Floats, each: Floats) -> Floats:
    """[M, N] from [n] weights and [n, M, N] values, in either memory order."""
    return np.asarray(np.einsum("n,njk->jk", weights, each))


def softmax(logits: Floats) -> Floats:
    """Over the last axis."""
    powers: Floats = logits - class_max(logits)
    np.exp(powers, out=powers)
    powers /= class_sum(powers)
    return powers


def normalise(shares: Floats, out: Floats | None = None) -> Floats:
    """Scale non-negative values to sum to 1 over the last axis. All zeros become uniform."""
    totals = class_sum(shares)
    if np.count_nonzero(empty := totals < EMPTY_TOTAL):
        shares, totals = shares + empty, totals + empty * shares.shape[-1]
    return np.divide(shares, totals, out=out)


def to_probabilities(
    scores: Floats, score_types: Sequence[str], scaling: Scaling | None = None
) -> Floats:
    """[n, M, N] probabilities, as a new array in `quick_order`.

    Margins become `softmax(scale · scores + offsets)`. Any other scores are clipped at zero,
    multiplied by `exp(offsets)`, and divided by their sum over the classes.
    """
    shares: Floats = np.maximum(scores, 0.0, order=quick_order(scores))
    if scaling is not None and np.count_nonzero(scaling.offsets):
        shares *= scaling.factors
    normalise(shares, out=shares)
    if "margin" in score_types:
        margins = [j for j, kind in enumerate(score_types) if kind == "margin"]
        logits = np.asarray(scores[:, margins], order=quick_order(scores))
        if scaling is not None:
            logits = logits * scaling.margin_scales[margins, None] + scaling.offsets[margins]
        shares[:, margins] = softmax(logits)
    return shares
