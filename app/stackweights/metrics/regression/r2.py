"""The share of the labels' variance that is explained."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS, MeanOfRows
from stackweights.metrics.values import ValueMetric


@METRICS.add
class R2(ValueMetric, MeanOfRows):
    name = "r2"
    title = "R²"
    aliases = ("r2_score", "r_squared")
    higher_is_better = True
    rewards_calibration = True

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        labels, weights = truth.labels, truth.weights
        squares = (labels - values[:, 0]) ** 2
        if labels.min() == labels.max():  # as in scikit-learn
            return np.full(len(labels), float(not squares.any()))
        return np.asarray(1 - squares / (weights @ (labels - weights @ labels) ** 2))
