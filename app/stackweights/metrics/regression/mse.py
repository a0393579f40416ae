"""The mean squared error."""

from stackweights.core.dataset import Floats
from stackweights.metrics.metric import METRICS
from stackweights.metrics.values import MeanError


@METRICS.add
class Mse(MeanError):
    name = "mse"
    title = "mean squared error"
    aliases = ("mean_squared_error", "neg_mean_squared_error", "l2")
    rewards_calibration = True

    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        return (labels - predicted) ** 2
