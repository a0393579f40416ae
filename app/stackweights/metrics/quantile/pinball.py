"""The pinball loss, as the mean over rows and levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS, MeanOfRows
from stackweights.metrics.values import ValueMetric


@METRICS.add
class Pinball(ValueMetric, MeanOfRows):
    name = "pinball"
    title = "pinball loss"
    aliases: tuple[str, ...] = ("pinball_loss", "mean_pinball_loss", "quantile_loss")
    problem = "quantile"
    surrogate = "absolute"

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        errors = truth.labels[:, None] - values
        return np.asarray((errors * (np.array(truth.target.levels) - (errors < 0))).mean(axis=1))
