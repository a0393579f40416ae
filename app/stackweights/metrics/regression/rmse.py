"""The root of the mean squared error."""

from stackweights.core.dataset import Floats
from stackweights.metrics.metric import METRICS
from stackweights.metrics.values import MeanError


@METRICS.add
class Rmse(MeanError):
    name = "rmse"
    title = "RMSE"
    aliases = ("root_mean_squared_error", "neg_root_mean_squared_error")
    is_root = True
    rewards_calibration = True

    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        return (labels - predicted) ** 2
