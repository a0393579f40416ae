"""Seeded decision profiles from correlated models of unequal skill."""

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.core.probabilities import softmax
from stackweights.core.target import Target


def simulate(n_rows=200, n_models=4, n_classes=2, seed=0, signal=1.5):
    """[n, M, N] probabilities and [n] labels; earlier models are better."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_rows) % n_classes)
    shared = signal * np.eye(n_classes)[labels] + 0.7 * rng.normal(size=(n_rows, n_classes))
    noise = np.linspace(0.7, 1.6, n_models)[:, None]
    return softmax(shared[:, None] + noise * rng.normal(size=(n_rows, n_models, n_classes))), labels


def as_profiles(scores, labels, weights=None, score_types=None, **validation):
    """Wrap clean arrays; `validation` takes `folds`, `groups` and `time` as integer codes."""
    n_rows, n_models, n_classes = scores.shape
    weights = np.ones(n_rows) if weights is None else np.asarray(weights, dtype=float)
    return Dataset(
        scores=np.ascontiguousarray(scores, dtype=float),
        labels=np.asarray(labels, dtype=np.intp),
        weights=weights / weights.sum(),
        models=tuple(f"model_{j}" for j in range(n_models)),
        score_types=tuple(score_types or ["probability"] * n_models),
        target=Target.numbered(n_classes),
        **validation,
    )


def with_gaps(scores, share, seed=0):
    """A copy with NaN for this share of the [n, M] scores, at random."""
    gappy = np.array(scores, dtype=float)
    gappy[np.random.default_rng(seed).random(gappy.shape[:2]) < share] = np.nan
    return gappy
