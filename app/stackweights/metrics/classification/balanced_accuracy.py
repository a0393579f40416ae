"""The mean recall of the classes that have rows."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.metrics.confusion import TotalsMetric, ratio
from stackweights.metrics.metric import METRICS


@METRICS.add
class BalancedAccuracy(TotalsMetric):
    name = "balanced_accuracy"
    title = "balanced accuracy"
    aliases = ("bacc", "balanced_accuracy_score", "recall_macro")

    def score_totals(self, hits: Floats, true: Floats, called: Floats, positive: int) -> Floats:
        return ratio(ratio(hits, true).sum(axis=-1), (true > 0).sum(axis=-1))

    def first_offsets(self, shares: Floats) -> Floats:
        return -np.log(shares)
