"""Posterior modes and means under a loss that is no likelihood.

What the rows say about the coefficients is taken to be normal, with the sandwich variance of the
loss's minimiser. So heavy tails, uneven weights and rows that move together all count as less
evidence, and the prior takes over, with no constant to cross-validate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import nnls

from stackweights.core.dataset import Floats, Indices, row_blocks

_MOST_STEPS = 12
_SETTLED = 0.2  # the squared length of a step, in standard errors
# The pinball loss is rounded over this share of the mean error. Its curvature, which is the
# errors' density at 0, is estimated over a wider share of the median error.
_ROUNDING, _BANDWIDTH = 0.1, 0.7
_STRAY, _GLANCE_ROWS = 30, 2_000
_MOST_PRECISION = 1e9  # beside the prior's 1
# A block's coefficients have one of these standard deviations, with these prior odds.
_SCALES, _ODDS = np.array([0.1, 1.0, 4.0]), np.array([0.4, 1.0, 0.3])
# All blocks together may be far larger, as when the models predict in another unit.
_GROSS_SCALES, _GROSS_ODDS = np.array([20.0, 200.0]), 1e-3


@dataclass(frozen=True, eq=False)
class Rows:
    """`n` rows with `K` errors each, and how far they can be trusted."""

    weights: Floats  # [n]
    levels: Floats | None  # [K] of the pinball loss; None for the squared loss
    units: Indices | None = None  # [n] codes of rows that err together
    span: int = 1  # how many consecutive units still do
    drift: float = 1.0  # how many times the units' variance understates the future's

    def losses(self, errors: Floats, rounding: float = 0.0) -> Floats:
        """Elementwise, of [..., K] errors. Twice the pinball loss, and half the squared loss."""
        if self.levels is None:
            return errors * errors / 2
        sizes = np.sqrt(errors * errors + rounding**2) if rounding else np.abs(errors)
        return np.asarray(sizes + (2 * self.levels - 1) * errors)

    def total(self, errors: Floats, rounding: float = 0.0) -> float:
        return float(self.weights @ self.losses(errors, rounding).sum(axis=1))


@dataclass(frozen=True, eq=False)
class _Evidence:
    """The loss near one point, as a quadratic and as a normal likelihood."""

    rounding: float
    curvature: Floats  # [Q, Q]
    descent: Floats  # [Q] the loss's slope, negated
    precision: Floats  # [Q, Q]
    pull: Floats  # [Q] the log likelihood's slope
    clustering: float  # the variance over that of independent rows


def mean_size(errors: Floats, weights: Floats) -> float:
    """Of [n] errors, without what a stray label would add. The weights sum to 1."""
    sizes = np.abs(errors)
    usual = np.quantile(sizes[:: 1 + len(sizes) // _GLANCE_ROWS], 0.9, method="lower")
    return float(weights @ np.minimum(sizes, _STRAY * usual or np.inf))


def mode_on_simplex(
    features: Floats, errors: Floats, rows: Rows, centre: Floats, spread: float
) -> Floats:
    """[Q] shares under a normal prior. The [n, K] `errors` are those at the prior's `centre`."""

    def mode(precision: Floats, pull: Floats) -> Floats:
        matrix = precision + np.eye(len(centre))
        # A heavy last row holds the sum at 1.
        factor, heavy = np.linalg.cholesky(matrix), 1e3 * np.sqrt(matrix.trace())
        target = np.linalg.solve(factor, pull + matrix @ centre / spread) * spread
        system = np.vstack([factor.T, np.full(len(centre), heavy)])
        shares = nnls(system, np.append(target, heavy), maxiter=50 * len(centre))[0]
        return np.asarray((shares / shares.sum() - centre) / spread)

    found = np.maximum(centre + spread * _descend(features * spread, errors, rows, mode)[0], 0)
    return np.asarray(found / found.sum())


def average_over_scales(
    features: Floats, errors: Floats, rows: Rows, blocks: Indices
) -> tuple[Floats, float]:
    """[Q] posterior mean coefficients of [n, K, Q] features, and their squared z-score.

    Each of the [Q] `blocks` may be negligible, of the usual size or large; the cases are averaged
    by their marginal likelihood.
    """
    cases = np.array(list(product(range(len(_SCALES)), repeat=int(blocks.max()) + 1)))
    scales = np.vstack([_SCALES[cases][:, blocks], np.outer(_GROSS_SCALES, np.ones(len(blocks)))])
    log_odds = np.append(np.log(_ODDS)[cases].sum(axis=1), np.log([_GROSS_ODDS] * 2))

    def mean(precision: Floats, pull: Floats) -> Floats:
        matrices = precision * scales[:, :, None] * scales[:, None, :] + np.eye(len(pull))
        modes = np.linalg.solve(matrices, (scales * pull)[:, :, None])[:, :, 0] * scales
        logs = log_odds + (modes @ pull - np.linalg.slogdet(matrices)[1]) / 2
        chances = np.exp(logs - logs.max())
        return np.asarray(chances @ modes / chances.sum())

    point, precision = _descend(features, errors, rows, mean)
    return point, float(point @ precision @ point)


def _descend(
    features: Floats, errors: Floats, rows: Rows, posterior: Callable[[Floats, Floats], Floats]
) -> tuple[Floats, Floats]:
    """Damped Newton steps from 0. `posterior` takes the likelihood's precision and slope at 0."""
    size = features.shape[2]
    point, precision = np.zeros(size), np.zeros((size, size))
    here: _Evidence | None = None
    for _ in range(_MOST_STEPS):
        if (here := _weigh_evidence(features, errors, rows, here)) is None:
            break
        precision = here.precision
        step = posterior(precision, here.pull + precision @ point) - point
        change = (features.reshape(-1, size) @ step).reshape(errors.shape)
        length = 1.0 if rows.levels is None else _safe_length(here, step, change, errors, rows)
        point, errors = point + length * step, errors - length * change
        if step @ precision @ step < _SETTLED:
            break
    return point, precision


def _optimism(precision: Floats, rows: Rows) -> float:
    """How far the fit so far has shrunk its own errors' variance, as in generalised validation."""
    strengths = np.maximum(np.linalg.eigvalsh(precision), 0)
    used = np.sum(strengths / (1 + strengths)) * (rows.weights @ rows.weights)
    return float(1 / max(1 - used, 0.1) ** 2)


def _safe_length(
    here: _Evidence, step: Floats, change: Floats, errors: Floats, rows: Rows
) -> float:
    """Shortened until the loss bends no more than the step allowed for."""
    before, length = rows.total(errors, here.rounding), 1.0
    allowed = 0.6 * step @ here.curvature @ step - here.descent @ step
    while length > 1e-3:
        if rows.total(errors - length * change, here.rounding) <= before + length * allowed:
            break
        length /= 2
    return length


def _weigh_evidence(
    features: Floats, errors: Floats, rows: Rows, last: _Evidence | None
) -> _Evidence | None:
    """None when nothing is left to learn."""
    sizes, size = np.abs(errors), features.shape[2]
    rounding = _ROUNDING * mean_size(sizes.mean(axis=1), rows.weights)
    if rounding < 1e-100:
        return None
    slopes, bends = errors, np.ones_like(errors)
    if rows.levels is not None:
        slopes = errors / np.sqrt(errors * errors + rounding**2) + 2 * rows.levels - 1
        width = _BANDWIDTH * np.median(sizes) + rounding
        bends = (1 + (errors / width) ** 2) ** -1.5 / width
        if errors.shape[1] > 1:  # Few errors are near 0 at an outer level: lean on their mean.
            bends = (bends + bends.mean(axis=0)) / 2
    roots, curvature = np.sqrt(bends * rows.weights[:, None]), np.zeros((size, size))
    for block in row_blocks(features):
        rooted = (features[block] * roots[block, :, None]).reshape(-1, size)
        curvature += rooted.T @ rooted
    by_row = np.einsum("nkq,nk->nq", features, slopes * rows.weights[:, None])
    strengths, axes = np.linalg.eigh(curvature)
    kept = strengths > 1e-13 * strengths[-1]
    if strengths[-1] <= 0:
        return None
    # Along these axes the curvature is 1.
    unit, root = axes[:, kept] / np.sqrt(strengths[kept]), axes[:, kept] * np.sqrt(strengths[kept])
    variance, clustering = _variance(by_row, unit, rows)
    if last is not None:
        # A fit can absorb all that a few units differ by, which must not make it surer.
        kept_up = max(clustering, last.clustering)
        variance *= _optimism(last.precision, rows) * kept_up / clustering
        clustering = kept_up
    variance += np.eye(len(variance)) * strengths[-1] / _MOST_PRECISION
    trusted, descent = np.linalg.solve(variance, root.T).T, by_row.sum(axis=0)
    return _Evidence(
        rounding, curvature, descent, trusted @ root.T, trusted @ (descent @ unit), clustering
    )


def _variance(by_row: Floats, unit: Floats, rows: Rows) -> tuple[Floats, float]:
    """Of the loss's slope, and how many times that exceeds what independent rows would give.

    A full matrix is too noisy, so it is mostly its own mean diagonal.
    """
    identity, weights = np.eye(unit.shape[1]), rows.weights

    def mean_square(slopes: Floats) -> float:
        return float(np.sum(unit * (slopes.T @ slopes @ unit)) / len(identity)) or 1e-300

    independent = mean_square(by_row)
    if weights.min() < weights.max():
        # A heavy row pulls its own error in, so lighter rows' errors must speak for it too.
        evened = mean_square(by_row / weights[:, None] ** 0.75) / np.sqrt(weights).sum()
        independent = max(independent, evened * float(weights @ weights))
    if rows.units is None:  # Drift that cannot be measured is doubted twice.
        return independent * rows.drift**2 * identity, 1.0
    sums = np.column_stack([np.bincount(rows.units, column) for column in by_row.T]) @ unit
    # Newey and West's estimate: overlapping windows, so that no boundary matters.
    windows = np.column_stack([np.convolve(s, np.ones(rows.span)) for s in (sums - sums.mean(0)).T])
    between = windows.T @ windows / rows.span / (1 - rows.span / len(sums))
    pooled = (between + between.trace() / len(identity) * identity) / 2
    variance = (independent * identity + rows.drift * pooled) / 2
    return variance, float(variance.trace() / len(identity) / independent)
