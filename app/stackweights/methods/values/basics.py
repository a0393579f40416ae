"""What every method for numbers needs of its rows."""

from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Mask, row_blocks
from stackweights.formulas.values.arithmetic import Finish, median_of, uncrossed
from stackweights.formulas.values.weighted import WeightedValues
from stackweights.metrics.metric import Metric
from stackweights.metrics.values import Surrogate, ValueMetric

_ROUNDING = 1e-9


def quantile(values: Floats, level: float | Sequence[float], weights: Floats) -> Floats:
    """Along the first axis. A row of twice the weight counts as two rows."""
    if weights.min() == weights.max():  # A plain sort is several times quicker.
        places = np.ceil(np.multiply(level, len(values)) - _ROUNDING).astype(np.intp) - 1
        return np.asarray(np.sort(values, axis=0)[np.maximum(places, 0)])
    return np.asarray(np.quantile(values, level, axis=0, weights=weights, method="inverted_cdf"))


def levels_of(data: Dataset) -> Floats:
    """[K] with one number for a row, the median's."""
    return np.array(data.target.levels or [0.5])


def middle_of(data: Dataset) -> int:
    return int(np.abs(levels_of(data) - 0.5).argmin())


def surrogate_of(metric: Metric, data: Dataset) -> Surrogate:
    if data.target.levels:
        return "absolute"
    return metric.surrogate if isinstance(metric, ValueMetric) else "squared"


def filled(data: Dataset) -> Floats:
    """[n, M, K] the scores as a weighted sum sees them: a gap has its row's median."""
    values = uncrossed(data.scores)
    if data.present is None:
        return values
    values = values.copy()
    for rows in row_blocks(values):
        centre = median_of(values[rows], data.present[rows])
        np.copyto(values[rows], centre[:, None], where=~data.present[rows, :, None])
    return values


def finish_for(data: Dataset, metric: Metric) -> Finish:
    return Finish(metric.lowest(data) if isinstance(metric, ValueMetric) else None)


def weighted_sum(weights: Floats, data: Dataset, finish: Finish) -> WeightedValues:
    """The sum of `filled` scores."""
    every, intercept = np.ones(data.n_models, dtype=bool), np.zeros(data.target.width)
    return WeightedValues(weights, intercept, every, data.present is not None, finish)


def plain_mean(models: Mask, width: int, finish: Finish) -> WeightedValues:
    """Of those of the [M] models that scored the row."""
    return WeightedValues(models / models.sum(), np.zeros(width), models, finish=finish)


def alone(data: Dataset, model: int) -> Floats:
    """[n, K] one model's predictions; in its gaps, the median of the others'."""
    own = uncrossed(np.ascontiguousarray(data.scores[:, model]))
    if data.present is None:
        return own
    own, gaps = own.copy(), ~data.present[:, model]
    own[gaps] = median_of(uncrossed(data.scores[gaps]), data.present[gaps])
    return own
