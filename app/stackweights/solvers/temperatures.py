"""Many models calibrated at once, each on its own: `softmax(scale · logits + offsets)`.

Half a row of uniform labels keeps a scale finite on separable data, and a unit normal prior keeps
the offset of a class without rows finite. Scales stay above zero.
"""

from typing import NamedTuple

import numpy as np

from stackweights.core.dataset import Floats, Indices

_SMALLEST_SCALE = 1e-6
_MOST_STEPS = 60
_TOLERANCE = 1e-4  # of the loss, which is tiny where a model is nearly perfect
# With more classes, they hardly compete in pairs, and the Hessian's diagonal serves.
_MOST_COUPLED_CLASSES = 32


class Temperatures(NamedTuple):
    scales: Floats  # [M]
    offsets: Floats  # [M, N]
    losses: Floats  # [M] the log loss per row


def fit_temperatures(
    logits: Floats, labels: Indices, weights: Floats, rows: float, offset_ridge: float = 1.0
) -> Temperatures:
    """From [M, N, n] logits. `weights` sum to 1, and are worth `rows` rows."""
    n_models, n_classes, n_rows = logits.shape
    logits = logits - logits.mean(axis=1, keepdims=True)
    spreads = np.sqrt(np.einsum("jkn,jkn->jn", logits, logits) @ weights)
    spreads[spreads == 0] = 1.0
    logits /= spreads[:, None, None]
    real = np.empty((n_models, 1 + n_classes))
    real[:, 0] = logits[:, labels, np.arange(n_rows)] @ weights
    real[:, 1:] = np.bincount(labels, weights, n_classes)
    smoothing = 0.5 / (rows + 1)
    observed = (1 - smoothing) * real
    observed[:, 1:] += smoothing / n_classes
    ridge = np.append(1e-9, np.full(n_classes, offset_ridge / rows))

    def evaluate(points: Floats) -> tuple[Floats, Floats, Floats]:
        fitted = logits * points[:, :1, None]
        fitted += points[:, 1:, None]
        highest = fitted.max(axis=1, keepdims=True)
        fitted -= highest
        totals = np.exp(fitted, out=fitted).sum(axis=1, keepdims=True)
        fitted *= 1 / totals
        normalisers = (np.log(totals) + highest)[:, 0] @ weights
        penalised = normalisers + ((ridge * points / 2 - observed) * points).sum(axis=1)
        return penalised, normalisers, fitted

    points, steps, lengths = np.zeros_like(real), np.zeros_like(real), np.ones(n_models)
    # Most models are about calibrated as they are, but a start that is too sharp is slow to leave.
    points[:, 0] = np.clip(spreads, 0.1, 1.5 * np.sqrt(n_classes))
    values, losses, promises = np.full((3, n_models), np.inf)
    for _ in range(_MOST_STEPS):
        trials = points - lengths[:, None] * steps
        trials[:, 0] = np.maximum(trials[:, 0], _SMALLEST_SCALE)
        trial_values, normalisers, fitted = evaluate(trials)
        better = trial_values < values
        found = _newton_steps(logits, fitted, weights, trials, observed, ridge)
        points[better], values[better] = trials[better], trial_values[better]
        steps[better], promises[better] = (each[better] for each in found)
        losses[better] = (normalisers - (real * trials).sum(axis=1))[better]
        lengths = np.where(better, 1.0, lengths / 2)
        if (lengths * promises < _TOLERANCE * values).all():
            break
    points -= lengths[:, None] * steps
    return Temperatures(np.maximum(points[:, 0], _SMALLEST_SCALE) / spreads, points[:, 1:], losses)


def _newton_steps(
    logits: Floats, fitted: Floats, weights: Floats, points: Floats, observed: Floats, ridge: Floats
) -> tuple[Floats, Floats]:
    """[M, 1 + N] steps to subtract, and [M] the decrease that each promises."""
    products = fitted * logits
    means = products.sum(axis=1)
    shares = fitted @ weights
    gradients = np.column_stack([means @ weights, shares]) - observed + ridge * points
    is_held = (points[:, 0] <= _SMALLEST_SCALE) & (gradients[:, 0] > 0)
    gradients[is_held, 0] = 0
    variances = np.maximum(np.einsum("jkn,jkn->jn", products, logits) - means**2, 0) @ weights
    diagonals = np.column_stack([variances, shares]) + ridge
    if logits.shape[1] > _MOST_COUPLED_CLASSES:
        diagonals[:, 1:] -= np.square(fitted, out=fitted) @ weights
        steps = gradients / diagonals
    else:
        hessians = diagonals[:, :, None] * np.eye(len(ridge))
        mixed = products @ weights - (fitted @ (means * weights)[:, :, None])[:, :, 0]
        hessians[:, 0, 1:] = hessians[:, 1:, 0] = mixed * ~is_held[:, None]
        hessians[:, 1:, 1:] -= (fitted * weights) @ fitted.swapaxes(1, 2)
        steps = np.linalg.solve(hessians, gradients[:, :, None])[:, :, 0].astype(np.float64)
    return steps, (gradients * steps).sum(axis=1) / 2
