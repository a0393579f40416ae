"""Which models got clearly worse, and when."""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.target import Truth
from stackweights.metrics.metric import Metric
from stackweights.problems.problem import Problem

_PERIODS = 40
_FEWEST_ROWS = 15  # on each side of a change
_SQUARED_SIGMAS = 14.0  # for one model; chance gives the best of M about 2 log M more
# Of the way from a model's best row to its worst. Plenty of rows make any change significant.
_SMALLEST_RISE = 0.05
_SIGMAS_IN_SQUARES = 1.5
_OWN_PART = 0.3  # of a rise, which the other models do not share


@dataclass(frozen=True)
class Decline:
    model: int
    recent_rows: int  # how many of the latest rows came after it


def find_declines(data: Dataset, problem: Problem, metric: Metric) -> list[Decline]:
    """A model must do worse than it did, and also lose ground to the others.

    Errors count by their rank among the model's own, so no scale matters, nor any wild value.
    Rows that are harder for every model are no decline.
    """
    assert data.time is not None
    present = np.ones((data.n_rows, data.n_models), bool) if data.present is None else data.present
    baselines, truth = problem.baselines(data, metric), Truth.of(data, np.arange(data.n_rows))
    ranks, squares = np.zeros((2, *present.shape))
    for j in np.flatnonzero(present.any(axis=0)).tolist():
        errors = np.abs(problem.errors(truth, baselines.alone(j, data)))[present[:, j]]
        ranks[present[:, j], j] = _centred_ranks(errors)
        squares[present[:, j], j] = (errors / (np.quantile(errors, 0.99) or 1)).clip(max=1) ** 2
    totals, others = ranks.sum(axis=1), np.maximum(present.sum(axis=1) - 1, 1)
    sizes = np.bincount(data.time)
    periods = ((np.cumsum(sizes) - sizes) * _PERIODS // data.n_rows)[data.time]
    needed = np.sqrt(_SQUARED_SIGMAS + 2 * np.log(data.n_models))
    found = []
    for j, rows in enumerate(present.T):
        if rows.sum() < 2 * _FEWEST_ROWS:
            continue
        own, weights = ranks[rows, j], data.weights[rows]
        lags = own - (totals[rows] - own) / others[rows]
        rises, sigmas = _rises(lags, weights, periods[rows])
        alone = _rises(own, weights, periods[rows])[0]
        is_worse = (np.minimum(rises, alone) > _SMALLEST_RISE) & (rises > _OWN_PART * alone)
        # A model that stops being overconfident has larger errors on most rows, yet is no worse.
        is_worse &= _rises(squares[rows, j], weights, periods[rows])[1] > _SIGMAS_IN_SQUARES
        if (sigmas * is_worse).max() > needed:
            found.append(Decline(j, int((periods > (sigmas * is_worse).argmax()).sum())))
    return found


def _centred_ranks(values: Floats) -> Floats:
    """From -0.5 to 0.5. Ties share their rank."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[positions] / len(values) - 0.5)


def _rises(values: Floats, weights: Floats, periods: Indices) -> tuple[Floats, Floats]:
    """For a cut after each period: the later mean less the earlier, and that in standard errors.

    Neighbouring rows often err together, so the noise is also measured between the periods.
    """
    mass, squares, sums = (
        np.bincount(periods, each, _PERIODS) for each in (weights, weights**2, weights * values)
    )
    is_late = np.arange(_PERIODS) > np.arange(_PERIODS - 1)[:, None]
    sides = np.stack([~is_late, is_late])
    totals = sides @ mass + 1e-300
    means, inverse_rows = sides @ sums / totals, sides @ squares / totals / totals
    expected = np.where(is_late, means[1][:, None], means[0][:, None])
    rises, filled = means[1] - means[0], squares > 0
    among_rows = weights @ values**2 - (means**2 * totals).sum(axis=0)
    among_periods = ((sums - expected * mass)[:, filled] ** 2 / squares[filled]).sum(axis=1)
    variances = np.maximum(among_rows / mass.sum(), among_periods / max(filled.sum() - 2, 1))
    is_fair = ((inverse_rows > 0) & (inverse_rows * _FEWEST_ROWS <= 1)).all(axis=0)
    return rises, is_fair * rises / np.sqrt(np.abs(variances) * inverse_rows.sum(axis=0) + 1e-12)
