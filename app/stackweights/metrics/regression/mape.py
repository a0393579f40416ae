"""The mean of the error over the label, as a share: 0.1 is 10%."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.metrics.metric import METRICS
from stackweights.metrics.values import MeanError

_NEARLY_ZERO = 1e-100


@METRICS.add
class Mape(MeanError):
    name = "mape"
    title = "MAPE"
    aliases = ("mean_absolute_percentage_error", "neg_mean_absolute_percentage_error")
    surrogate = "relative"

    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        return np.abs((labels - predicted) / labels)

    def check(self, data: Dataset) -> None:
        self.refuse_labels(data, np.abs(data.labels) < _NEARLY_ZERO, "other than 0", "smape or mae")
