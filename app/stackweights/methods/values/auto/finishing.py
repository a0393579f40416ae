"""What the labels' own shape says about predictions: their bounds, and their few grades."""

from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.formulas.formula import apply_in_blocks
from stackweights.formulas.values.guarded import GuardedPool
from stackweights.metrics.metric import Metric

# So many labels at the lowest or the highest value show a bound, not an extreme.
_SHARE_AT_BOUND, _ROWS_AT_BOUND = 0.03, 5
_MOST_GRADES, _ROWS_A_GRADE = 100, 10
_CUTOFFS = 30
_SIGMAS = 2


def with_bounds(formula: GuardedPool, data: Dataset) -> GuardedPool:
    labels, finish = data.labels, formula.finish
    low, high = float(labels.min()), float(labels.max())
    enough = max(_SHARE_AT_BOUND, _ROWS_AT_BOUND / data.effective_rows)
    bounds = [] if finish.lowest is None else [finish.lowest]
    if low < high and data.weights @ (labels == low) >= enough:
        bounds.append(low)
    elif low >= 0 and data.time is None and _predict(formula, data).min() < 0:
        bounds.append(0.0)
    has_top = low < high and data.weights @ (labels == high) >= enough
    # A series that has sat at a level can still move past it.
    highest = high if has_top and data.time is None else None
    return replace(
        formula, finish=replace(finish, lowest=max(bounds, default=None), highest=highest)
    )


def with_steps(formula: GuardedPool, data: Dataset, metric: Metric) -> GuardedPool:
    """A median is often a value that many labels share, so jumping to one can lower the loss."""
    grades, tried = np.unique(data.labels), []
    if 2 <= len(grades) <= min(_MOST_GRADES, data.effective_rows / _ROWS_A_GRADE):
        tried.append(replace(formula, grades=grades))
    if formula.finish.lowest == grades[0]:
        predicted = _predict(formula, data)
        values = np.unique(predicted)
        between = np.append((values[1:] + values[:-1]) / 2, values[-1])
        cutoffs = between[np.linspace(0, len(values) - 1, _CUTOFFS, endpoint=False).astype(int)]
        best = min(
            cutoffs, key=lambda x: metric.loss(data, np.where(predicted < x, grades[0], predicted))
        )
        tried.append(replace(formula, finish=replace(formula.finish, cutoff=float(best))))
    if not tried or (before := metric.row_scores(data, _predict(formula, data))) is None:
        return formula
    best_formula = min(tried, key=lambda one: metric.loss(data, _predict(one, data)))
    gains = before - np.asarray(metric.row_scores(data, _predict(best_formula, data)))
    gain = data.weights @ gains
    return (
        best_formula if gain > _SIGMAS * np.linalg.norm(data.weights * (gains - gain)) else formula
    )


def _predict(formula: GuardedPool, data: Dataset) -> Floats:
    return apply_in_blocks(formula, data.given)[1]
