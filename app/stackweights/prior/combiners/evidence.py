"""What a few labelled rows show about each model, in statistics that mean the same on any task."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices, Mask

FLOOR = 0.01  # for two classes; it shrinks as they grow
_POWERS = np.array([0.25, 0.5, 1.0, 2.0, 4.0])
_OFFSET_RIDGES = np.array([1.0, 8.0])
_MOST_MODELS = 64  # as many as training had
_EASY = 0.02  # added to a loss before its logarithm


class Evidence(NamedTuple):
    features: Floats  # [M, F] of each model, and then of the task
    kinship: Floats  # [M, M] rows that sum to 1, heaviest where two models predict alike
    offsets: Floats  # [3, N] ways to shift the classes


def gather_evidence(
    each: Floats, present: Mask, labels: Indices, counts: Floats, strengths: Floats
) -> Evidence:
    """From [n, M, N] probabilities, where they are [n, M] present, and [n] effective counts."""
    n_rows, n_models, n_classes = each.shape
    rows, own, floor = counts.sum(), np.arange(n_rows), FLOOR * 2 / n_classes
    seen = counts @ present
    mass = counts[:, None] * present / np.maximum(seen, 1e-9)

    def mean(values: NDArray[Any]) -> Floats:
        """Of [..., n, M] values, over each model's rows."""
        return np.asarray((values * mass).sum(axis=-2))

    logs = np.log(each + floor)
    pool = np.einsum("nj,njk->nk", 1.0 * present, each) + floor
    pool /= pool.sum(axis=1, keepdims=True)
    truth, log_pool = np.eye(n_classes)[labels], np.log(pool)
    of_truth, pool_losses = logs[own, :, labels], -log_pool[own, labels]
    powers = _POWERS[:, None, None]
    losses = mean(np.log(np.exp(powers[..., None] * logs).sum(axis=3)) - powers * of_truth)
    # Beside the pool on the same rows, since a model with gaps may have had easier ones.
    excess = losses.min(axis=0) - mean(pool_losses[:, None])
    residuals = each - truth[:, None]
    highest, choices = each.max(axis=2), each.argmax(axis=2)
    errors = mean(1.0 * (choices != labels[:, None]))
    pool_choices = pool.argmax(axis=1)
    distances, cautious = _pairs(residuals, present, counts)
    closeness = np.exp(-distances / 0.15)
    by_model = [
        *np.log(losses + _EASY),
        np.arcsinh(excess * 4),
        np.arcsinh((excess - excess.min()) * seen / 2),
        np.argsort(np.argsort(excess, kind="stable")) / n_models,
        np.log(errors + 0.5 / (seen + 1)),
        np.arcsinh((errors - errors.min()) * seen / 2),
        np.log(mean((residuals**2).sum(axis=2)) + _EASY),
        np.log(mean(-(each * np.log(each + 1e-9)).sum(axis=2)).clip(0) + _EASY),
        mean(1.0 * (highest > 0.999)),
        mean(highest),
        mean(1.0 * (each[own, :, labels] < 1e-3)) * 4,
        np.log(mean(1.0 * (choices != pool_choices[:, None])) + _EASY),
        np.log(mean((pool[:, None] * (log_pool[:, None] - logs)).sum(axis=2)).clip(0) + _EASY),
        np.arcsinh((mean(np.exp(of_truth + pool_losses[:, None])) - 1) * 4),
        np.arcsinh(mean(of_truth - (pool[:, None] * logs).sum(axis=2)) * 2),
        np.abs(np.einsum("nj,njk->jk", mass, residuals)).sum(axis=1) * 2,
        np.log(closeness.sum(axis=1)),
        np.log(np.exp(-distances / 0.03).sum(axis=1)),
        np.arcsinh(cautious * n_models),
        seen / rows,
        np.log(seen + 1) - 3,
        2 * (strengths - strengths.mean()),
    ]
    totals, weights = counts @ truth, counts / rows
    frequencies = (totals + 0.5) / (rows + n_classes / 2)
    pool_entropy = -weights @ (pool * log_pool).sum(axis=1)
    of_task = [
        np.log(rows / 50),
        np.log(min(n_models, _MOST_MODELS) / 8),
        np.log(n_classes / 3),
        np.log(weights @ pool_losses + _EASY),
        np.log(weights @ (pool_choices != labels) + 0.5 / rows),
        np.log(pool_entropy + _EASY),
        np.log(-frequencies @ np.log(frequencies)),
        np.arcsinh((pool_entropy - weights @ pool_losses) * 4),
        float(np.ptp(strengths) > 0),
    ]
    surprise, spread = totals - counts @ pool, counts @ (pool * (1 - pool))
    of_task.append(np.log(np.mean(surprise**2 / (spread + 1)) + 0.1))
    offsets = np.vstack([surprise / (spread + _OFFSET_RIDGES[:, None]), np.log(frequencies)])
    return Evidence(
        np.column_stack([*by_model, np.tile(of_task, (n_models, 1))]),
        closeness / closeness.sum(axis=1, keepdims=True),
        offsets - offsets.mean(axis=1, keepdims=True),
    )


def _pairs(residuals: Floats, present: Mask, counts: Floats) -> tuple[Floats, Floats]:
    """[M, M] how unlike two models' errors are, and [M] shrunken weights of least variance."""
    n_models = present.shape[1]
    scaled = residuals * (present * np.sqrt(counts)[:, None])[:, :, None]
    flat = scaled.transpose(1, 0, 2).reshape(n_models, -1)
    # Two imagined rows keep a pair that has hardly erred from looking identical or opposite.
    products = (flat @ flat.T) / ((present.T * counts) @ present + 2)
    sizes = np.diag(products) + 0.1 / counts.sum()
    distances = (1 - 2 * products / (sizes + sizes[:, None])).clip(0)
    np.fill_diagonal(distances, 0)
    shared = (1 - distances) * np.sqrt(np.outer(sizes, sizes))
    ridge = max(0.0, -np.linalg.eigvalsh(shared)[0]) + 0.3 * sizes.mean()
    weights = np.linalg.solve(shared + ridge * np.eye(n_models), np.ones(n_models))
    return distances, weights / weights.sum()
