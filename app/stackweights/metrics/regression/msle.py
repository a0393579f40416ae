"""The square of the RMSLE."""

from stackweights.metrics.metric import METRICS
from stackweights.metrics.regression.rmsle import Rmsle


@METRICS.add
class Msle(Rmsle):
    name = "msle"
    title = "mean squared log error"
    aliases = ("mean_squared_log_error", "neg_mean_squared_log_error")
    is_root = False
    is_always_reported = False
