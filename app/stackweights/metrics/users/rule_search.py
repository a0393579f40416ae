"""The threshold or class offsets that suit a metric of which only the scores are known.

A search on a few real labels would chase noise. So small data is repeated, with labels drawn from
its calibrated probabilities in all copies but the first.
"""

from collections.abc import Callable

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled, Truth
from stackweights.formulas.decision import Decision, Offsets, Threshold
from stackweights.formulas.multilabel.thresholds import LabelThresholds
from stackweights.metrics.metric import Metric

_SEARCHED_LABELS = 6_000
# Each grid is around the best move so far. A tie goes to the earlier move.
_GRIDS = ((1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 4.5, -4.5, 6.0, -6.0), (0.5, -0.5), (0.25, -0.25))
_MOST_CLASSES_MOVED_ALONE = 12
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def search_rule(metric: Metric, probabilities: Floats, truth: Labelled) -> Decision:
    has_several, width = truth.labels.ndim == 2, truth.target.width
    values, padded = _with_drawn_labels(probabilities, truth)

    def rule(offsets: Floats) -> Decision:
        if has_several:
            return LabelThresholds(1 / (1 + np.exp(offsets)))
        if width == 2:
            return Threshold(float(1 / (1 + np.exp(offsets[0]))))
        return Offsets(offsets - offsets.max())

    def loss(offsets: Floats) -> float:
        return metric.loss(padded, values, rule(offsets).decide(values, values, truth.target))

    if width == 2 and not has_several:
        return rule(_descend(loss, np.ones((1, 1))))
    rarity = -np.log(padded.weights @ values + 1e-9)
    directions = [np.ones(width)] * has_several + [(rarity - rarity.mean()) / 3]
    if width <= _MOST_CLASSES_MOVED_ALONE:
        directions += list(np.eye(width))
    return rule(_descend(loss, np.array(directions)))


def _descend(loss: Callable[[Floats], float], directions: Floats) -> Floats:
    best = np.zeros(directions.shape[1])
    lowest = loss(best)
    for direction in directions:
        for grid in _GRIDS:
            for trial in best + np.outer(grid, direction):
                if (found := loss(trial)) < lowest:
                    best, lowest = trial, found
    return best


def _with_drawn_labels(probabilities: Floats, truth: Labelled) -> tuple[Floats, Truth]:
    copies = max(1, _SEARCHED_LABELS // truth.labels.size)
    # Evenly spread draws, along the rows in order of a probability, add the least noise.
    ranks = probabilities.argsort(axis=0, kind="stable").argsort(axis=0)
    labels = [truth.labels]
    for copy in range(1, copies):
        draws = (ranks * _GOLDEN_RATIO + copy / (copies - 1)) % 1
        if truth.labels.ndim == 2:
            labels.append((draws < probabilities).astype(truth.labels.dtype))
        else:
            labels.append((probabilities.cumsum(axis=1)[:, :-1] <= draws[:, :1]).sum(axis=1))
    weights = np.tile(truth.weights, copies) / copies
    return np.tile(probabilities, (copies, 1)), Truth(np.concatenate(labels), weights, truth.target)
