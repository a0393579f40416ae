"""What the labels' own shape says about predictions: their bounds, and their few grades."""

from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.formulas.formula import apply_in_blocks
from stackweights.formulas.values.guarded import GuardedPool
from stackweights.metrics.metric import Metric

# So many labels at the lowest or the highest value show a bound, not an extreme.
_SHARE_AT_BOUND, _ROWS_AT_BOUND = 0.03, 5
_MOST_GRADES, _ROWS_A_GRADE = 100, 10


def with_bounds(formula: GuardedPool, data: Dataset) -> GuardedPool:
    labels, finish = data.labels, formula.finish
    low, high = float(labels.min()), float(labels.max())
    enough = max(_SHARE_AT_BOUND, _ROWS_AT_BOUND / data.effective_rows)
    bounds = [] if finish.lowest is None else [finish.lowest]
    if low < high and data.weights @ (labels == low) >= enough:
        bounds.append(low)
    elif low >= 0 and data.time is None and apply_in_blocks(formula, data.given)[1].min() < 0:
        bounds.append(0.0)
    has_top = low < high and data.weights @ (labels == high) >= enough
    # A series that has sat at a level can still move past it.
    highest = high if has_top and data.time is None else None
    return replace(
        formula, finish=replace(finish, lowest=max(bounds, default=None), highest=highest)
    )


def with_grades(formula: GuardedPool, data: Dataset, metric: Metric) -> GuardedPool:
    """The median of a label that takes few values is one of them, so rounding can lower the MAE."""
    grades = np.unique(data.labels)
    if not 2 <= len(grades) <= min(_MOST_GRADES, data.effective_rows / _ROWS_A_GRADE):
        return formula
    rounded = replace(formula, grades=grades)
    before, after = (
        metric.row_scores(data, apply_in_blocks(one, data.given)[1]) for one in (formula, rounded)
    )
    if before is None or after is None:
        return formula
    gain = data.weights @ (before - after)
    is_clear = gain > 2 * np.linalg.norm(data.weights * (before - after - gain))
    return rounded if is_clear else formula
