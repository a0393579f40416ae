"""Ordered classes as intervals of a latent score: `P(y > k) = sigmoid(w · x − cut_k)`, `w ≥ 0`."""

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.projected_newton import Derivatives, Hessian, Minimum, minimise

TOLERANCE = 1e-7  # of the objective
# Of each class, imagined at the average score. They keep the cuts of a class without rows apart.
_IMAGINED_ROWS = 0.2
_OUTERMOST_CUT = 1e3


def fit_cumulative_logit(
    features: Floats, labels: Indices, counts: Floats, n_classes: int, precision: Floats
) -> Minimum:
    """From [n, d] centred features, under the penalty `w · precision · w / 2`.

    The point is the weights, then the `N − 1` cuts. The objective is convex in both.
    """
    size = features.shape[1]
    features = np.vstack([features, np.zeros((n_classes, size))])
    labels = np.append(labels, np.arange(n_classes))
    counts = np.append(counts, np.full(n_classes, _IMAGINED_ROWS))

    def by_cut(of_lower: Floats, of_upper: Floats) -> Floats:
        """[N − 1] sums of what rows add to the cuts below and above their class."""
        lower, upper = (np.bincount(labels, part, n_classes) for part in (of_lower, of_upper))
        return np.asarray(lower[1:] + upper[:-1], dtype=np.float64)

    def objective(point: Floats) -> tuple[float, Derivatives]:
        weights, cuts = point[:size], np.r_[-_OUTERMOST_CUT, point[size:], _OUTERMOST_CUT]
        widths, latent = np.diff(cuts), features @ weights
        # The probability is sigmoid(above) · sigmoid(below) · (1 − exp(−width)).
        past_lower = np.logaddexp(0, cuts[labels] - latent)
        past_upper = np.logaddexp(0, latent - cuts[labels + 1])
        totals = np.bincount(labels, counts)

        def derivatives() -> tuple[Floats, Hessian]:
            lower, upper = -np.expm1(-past_lower), -np.expm1(-past_upper)
            odds = np.exp(-widths) / -np.expm1(-widths)
            gradient = np.append(
                (counts * (upper - lower)) @ features + precision @ weights,
                by_cut(counts * lower, -counts * upper) + np.diff(totals * odds),
            )
            lower, upper = counts * lower * (1 - lower), counts * upper * (1 - upper)
            steps = np.diff(np.eye(n_classes), axis=0)
            among_cuts = (
                np.diag(by_cut(lower, upper)) + steps * (totals * odds * (1 + odds)) @ steps.T
            )
            crossed = -np.array([by_cut(lower * column, upper * column) for column in features.T])
            among_weights = features.T * (lower + upper) @ features + precision
            hessian = np.block([[among_weights, crossed], [crossed.T, among_cuts]])
            return gradient, lambda working: hessian[np.ix_(working, working)]

        if widths.min() <= 0:
            return np.inf, derivatives
        loss = counts @ (past_lower + past_upper) - totals @ np.log(-np.expm1(-widths))
        return float(loss + weights @ precision @ weights / 2), derivatives

    below = np.cumsum(np.bincount(labels, counts))
    start = np.append(np.full(size, 1 / size), np.log(below[:-1] / (below[-1] - below[:-1])))
    return minimise(objective, start, np.arange(len(start)) < size, TOLERANCE, TOLERANCE)
