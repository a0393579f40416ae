"""The mean absolute error."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.metrics.metric import METRICS
from stackweights.metrics.values import MeanError


@METRICS.add
class Mae(MeanError):
    name = "mae"
    title = "mean absolute error"
    aliases = ("mean_absolute_error", "neg_mean_absolute_error", "l1")
    surrogate = "absolute"

    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        return np.abs(labels - predicted)
