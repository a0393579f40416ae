"""The Matthews correlation of true and predicted classes."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.metrics.confusion import TotalsMetric, ratio
from stackweights.metrics.metric import METRICS


@METRICS.add
class MatthewsCorrelation(TotalsMetric):
    name = "mcc"
    title = "MCC"
    aliases = ("matthews_corrcoef",)

    def score_totals(self, hits: Floats, true: Floats, called: Floats, positive: int) -> Floats:
        total = true.sum(axis=-1)
        covariance = hits.sum(axis=-1) * total - (true * called).sum(axis=-1)
        spread = (total**2 - (true**2).sum(axis=-1)) * (total**2 - (called**2).sum(axis=-1))
        # One predicted class gives a spread of 0, which rounding can leave slightly off.
        return ratio(covariance, np.sqrt(np.where(spread > 1e-14 * total**4, spread, 0.0)))
