"""The RMSE of log(1 + value). A negative prediction counts as 0."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS
from stackweights.metrics.values import MeanError


@METRICS.add
class Rmsle(MeanError):
    name = "rmsle"
    title = "RMSLE"
    aliases = ("root_mean_squared_log_error", "neg_root_mean_squared_log_error")
    surrogate = "logarithmic"
    is_root = True

    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        return np.asarray((np.log1p(labels) - np.log1p(np.maximum(predicted, 0))) ** 2)

    def lowest(self, truth: Labelled) -> float:
        return 0.0

    def check(self, data: Dataset) -> None:
        self.refuse_labels(data, data.labels < 0, "of 0 or more", "rmse")
