"""The rows that each label's regression is fitted on."""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, even_draws

_FEWEST_ROWS = 500
# Keeps rows that the pool is sure of from being left out altogether.
_SMALLEST_SURPRISE = 0.005


@dataclass(frozen=True, eq=False)
class Cells:
    """All rows, or of large data those where the pool errs and a sample of the others."""

    rows: Indices  # [L, m]
    outcomes: Floats  # [L, m]
    counts: Floats  # [L, m] how many rows each is worth

    @classmethod
    def choose(cls, data: Dataset, pooled: Floats, most: int) -> "Cells":
        """About `most` cells, by priority sampling (Duffield, Lund and Thorup)."""
        n_rows, n_labels = pooled.shape
        size, residuals = max(_FEWEST_ROWS, most // n_labels), data.labels - pooled
        counts = data.weights * data.effective_rows / _design_effect(data, residuals)
        if n_rows <= size:
            rows = np.broadcast_to(np.arange(n_rows), (n_labels, n_rows))
            return cls(rows, data.labels.T.astype(np.float64, order="C"), counts[rows])
        sizes = np.abs(residuals.T, order="C") + _SMALLEST_SURPRISE
        priorities = sizes * counts / (1 - even_draws(n_rows))
        order = np.argpartition(-priorities, size, axis=1)
        rows, labels = np.sort(order[:, :size], axis=1), np.arange(n_labels)[:, None]
        bar, sizes = priorities[labels, order[:, size, None]], sizes[labels, rows]
        stretched = np.maximum(counts[rows], bar / sizes)
        # A sample knows less than all the rows do, and the priors must not be told otherwise.
        squares = stretched * sizes**2
        known = (squares * counts[rows]).sum(axis=1) / (squares * stretched).sum(axis=1)
        return cls(rows, data.labels[rows, labels].astype(np.float64), stretched * known[:, None])

    def of(self, values: Floats) -> Floats:
        """[L, m] from [n, L], or [L, m, M] from [n, M, L]."""
        return values[self.rows, ..., np.arange(len(self.rows))[:, None]]


def floor_for(data: Dataset) -> float:
    """What is added before log odds are taken. A fixed floor would drown rare labels."""
    return float(np.clip(0.15 * np.mean(data.weights @ data.labels), 1e-6, 5e-3))


def _design_effect(data: Dataset, residuals: Floats) -> float:
    """Kish's, with the correlation squared: copies count once, and loose groups nearly in full."""
    if data.groups is None:
        return 1.0
    weighted = (residuals - data.weights @ residuals) * data.weights[:, None]
    others = float(np.sum(np.bincount(data.groups, data.weights) ** 2)) * data.effective_rows - 1
    apart = float(np.vdot(weighted, weighted))
    if others < 1e-9 or apart == 0:
        return 1.0
    together = sum(float(np.sum(np.bincount(data.groups, label) ** 2)) for label in weighted.T)
    return 1 + others * float(np.clip((together / apart - 1) / others, 0, 1)) ** 2
