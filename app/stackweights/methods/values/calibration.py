"""A slope and an intercept for a weighted mean, where the rows clearly call for them."""

from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.formulas.formula import apply_in_blocks
from stackweights.formulas.values.guard import Pack
from stackweights.formulas.values.weighted import WeightedValues
from stackweights.methods.values.basics import middle_of, surrogate_of
from stackweights.methods.values.surrogate import rows_for
from stackweights.metrics.metric import Metric
from stackweights.solvers.values.evidence import average_over_scales, mean_size

_SAMPLE_CELLS = 500_000
_CLEAR = 9.0  # a squared z-score
# Prior standard deviations: of the slope, and of an offset as a share of the mean error.
_SLOPE, _OFFSET = 0.05, 0.1


def calibrated(formula: WeightedValues, data: Dataset, metric: Metric) -> WeightedValues:
    sample, surrogate = data.thinned(_SAMPLE_CELLS), surrogate_of(metric, data)
    pool = apply_in_blocks(formula, sample.given)[1]
    # A line cannot be fitted on the log scale; the relative error is the nearest loss.
    stand_in = "symmetric" if surrogate == "logarithmic" else surrogate
    rows, unit = rows_for(stand_in, sample, Pack(pool, pool[:, None], 0 * pool))
    errors, width = sample.labels[:, None] - pool, pool.shape[1]
    size = mean_size(errors[:, middle_of(data)], sample.weights)
    pivot = sample.weights @ pool[:, middle_of(data)]
    # One offset for all levels; then one that opens them out, and one for each side.
    opening = 4 * (np.array(data.target.levels or [0.5]) - 0.5)
    offsets = _OFFSET * size * np.column_stack([np.ones(width), opening, np.abs(opening) / 2])
    features = np.dstack([_SLOPE * (pool - pivot), np.tile(offsets, (len(pool), 1, 1))])
    found, evidence = average_over_scales(
        features / unit[:, None, None], errors / unit[:, None], rows, np.array([0, 1, 2, 2])
    )
    slope = 1 + _SLOPE * found[0]
    intercept = pivot * (1 - slope) + offsets @ found[1:]
    is_better = metric.loss(sample, slope * pool + intercept) < metric.loss(sample, pool)
    if evidence < _CLEAR or not is_better or slope == 0:
        return formula
    return replace(formula, weights=slope * formula.weights, intercept=intercept)
