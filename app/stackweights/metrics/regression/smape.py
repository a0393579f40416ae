"""The error over the mean size of label and prediction: from 0 to 2, and 0 where both are 0."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.metrics.metric import METRICS
from stackweights.metrics.values import MeanError


@METRICS.add
class Smape(MeanError):
    name = "smape"
    title = "SMAPE"
    aliases = ("symmetric_mean_absolute_percentage_error",)
    surrogate = "symmetric"

    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        sizes = np.abs(labels) + np.abs(predicted)
        return np.asarray(2 * np.abs(labels - predicted) / np.where(sizes > 0, sizes, 1))
