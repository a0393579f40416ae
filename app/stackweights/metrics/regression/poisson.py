"""The mean Poisson deviance. A prediction of 0 or less counts as barely above 0."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS
from stackweights.metrics.values import MeanError

_BARELY_POSITIVE = 1e-9
# Of the smallest positive label, or of the mean label if that is less.
_LOWEST_SHARE = 0.01


@METRICS.add
class Poisson(MeanError):
    name = "poisson"
    title = "Poisson deviance"
    aliases = ("mean_poisson_deviance", "neg_mean_poisson_deviance", "poisson_deviance")
    surrogate = "poisson"

    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        rates = np.where(predicted > 0, np.maximum(predicted, 1e-100), _BARELY_POSITIVE)
        logs = np.log(np.where(labels > 0, labels / rates, 1))
        return np.asarray(2 * (labels * logs - labels + rates))

    def lowest(self, truth: Labelled) -> float:
        positive = truth.labels[truth.labels > 0]
        small = positive.min(initial=truth.weights @ truth.labels)
        return float(_LOWEST_SHARE * small) or _BARELY_POSITIVE

    def check(self, data: Dataset) -> None:
        self.refuse_labels(data, data.labels < 0, "of 0 or more", "rmse")
