"""Fitting a `Calibration` by penalised maximum likelihood."""

import numpy as np

from stackweights.core.dataset import Floats, Indices, even_draws
from stackweights.core.target import Labelled
from stackweights.formulas.calibration import Calibration

# More rows than this no longer change a handful of parameters.
_MOST_CELLS = 200_000
_SMALLEST_SCALE = 1e-6
_NEWTON_STEPS = 50


def fit_calibration(
    logits: Floats, truth: Labelled, *, offsets: bool = True, effective_rows: float | None = None
) -> Calibration:
    """Calibrate [n, N] scores of any scale, which should be held-out ones.

    Half a row of uniform labels keeps the scale finite on separable data, and a unit normal
    prior keeps the offset of a class without rows finite. The scale stays above zero.
    """
    rows = _sample_rows(logits, truth.labels)
    weights = truth.weights[rows]
    if len(rows) < len(logits):
        shares = np.bincount(truth.labels, truth.weights)[truth.labels[rows]]
        weights = weights * shares / np.bincount(truth.labels[rows], weights)[truth.labels[rows]]
    weights = weights / weights.sum()
    by_class = (logits if len(rows) == len(logits) else logits[rows]).T.copy()
    by_class -= by_class.mean(axis=0)
    spread = float(np.sqrt(weights @ _over_classes(by_class, by_class))) or 1.0
    by_class /= spread
    if effective_rows is None:
        effective_rows = float(truth.weights.sum() ** 2 / (truth.weights @ truth.weights))
    problem = _Likelihood(by_class, truth.labels[rows], weights, effective_rows)
    solution = problem.minimise(problem.n_classes + 1 if offsets else 1)
    return Calibration(float(solution[0] / spread), solution[1:])


def _sample_rows(logits: Floats, labels: Indices) -> Indices:
    """All rows, or an even sample of each class that is too large."""
    if logits.size <= _MOST_CELLS:
        return np.arange(len(labels))
    counts = np.bincount(labels)
    per_class = max(200, _MOST_CELLS // logits.shape[1] ** 2)
    chance = (per_class / np.maximum(counts, 1))[labels]
    return np.flatnonzero(even_draws(len(labels)) < chance)


def _over_classes(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("kn,kn->n", left, right))


class _Likelihood:
    """The objective in `(scale, offsets)`, with Newton's method.

    The logits are [N, n], since numpy is slow to reduce a short last axis.
    """

    def __init__(self, logits: Floats, labels: Indices, weights: Floats, rows: float) -> None:
        self.logits, self.weights = logits, weights
        self.n_classes = len(logits)
        smoothing = 0.5 / (rows + 1)
        # The logits are centred, so the uniform labels add nothing to their mean.
        own = weights @ logits[labels, np.arange(len(labels))]
        shares = np.bincount(labels, weights, self.n_classes)
        uniform = np.append(0.0, np.full(self.n_classes, 1 / self.n_classes))
        self.observed = (1 - smoothing) * np.append(own, shares) + smoothing * uniform
        self.ridge = np.append(1e-9, np.full(self.n_classes, 1 / rows))

    def minimise(self, n_free: int) -> Floats:
        point = np.append(1.0, np.zeros(self.n_classes))
        value, probabilities = self._evaluate(point)
        for _ in range(_NEWTON_STEPS):
            step, decrease = self._newton_step(point, probabilities, n_free)
            if decrease < 1e-10:
                break
            for length in 0.5 ** np.arange(30):
                trial = point - length * step
                trial[0] = max(trial[0], _SMALLEST_SCALE)
                trial_value, trial_probabilities = self._evaluate(trial)
                if trial_value < value:
                    point, value, probabilities = trial, trial_value, trial_probabilities
                    break
            else:
                break
        return point

    def _evaluate(self, point: Floats) -> tuple[float, Floats]:
        powers = point[0] * self.logits
        powers += point[1:, None]
        highest = powers.max(axis=0)
        powers -= highest
        totals = np.exp(powers, out=powers).sum(axis=0)
        powers *= 1 / totals
        normaliser = self.weights @ (np.log(totals) + highest)
        return float(normaliser - self.observed @ point + self.ridge @ point**2 / 2), powers

    def _newton_step(self, point: Floats, fitted: Floats, n_free: int) -> tuple[Floats, float]:
        mean = _over_classes(fitted, self.logits)
        shares = fitted @ self.weights
        gradient = np.append(self.weights @ mean, shares) - self.observed + self.ridge * point
        roots = np.sqrt(self.weights)
        weighted, deviation = fitted * roots, self.logits - mean
        moved = weighted * deviation
        variance = roots @ _over_classes(moved, deviation)
        hessian = np.diag(self.ridge + np.append(variance, shares))
        hessian[0, 1:] = hessian[1:, 0] = moved @ roots
        if n_free > 1:
            hessian[1:, 1:] -= weighted @ weighted.T
        first = int(point[0] <= _SMALLEST_SCALE and gradient[0] > 0)
        free = slice(first, n_free)
        step = np.zeros_like(point)
        step[free] = np.linalg.solve(hessian[free, free], gradient[free])
        return step, float(gradient @ step)
