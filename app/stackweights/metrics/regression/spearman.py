"""The correlation of ranks. It is 0 where the labels or the predictions are constant."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS, Scorer, Trial
from stackweights.metrics.values import ValueMetric


@METRICS.add
class Spearman(ValueMetric):
    name = "spearman"
    title = "rank correlation"
    aliases = ("spearmanr", "spearman_correlation")
    higher_is_better = True

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        return _correlation(_places(truth.labels), _places(values[:, 0]), truth.weights)

    def scorer(self, trial: Trial) -> Scorer:
        if trial.is_blind:
            # Each fold's constant is lowest where its labels are highest, which is no skill.
            return lambda _: 0.0
        labels, predicted = _places(trial.truth.labels), _places(trial.prediction.values[:, 0])
        return lambda weights: _correlation(labels, predicted, weights)


def _places(values: Floats) -> Indices:
    return np.unique(values, return_inverse=True)[1]


def _correlation(first: Indices, second: Indices, weights: Floats) -> float:
    """A row of twice the weight counts as two tied rows."""
    if not (first.any() and second.any()):
        return 0.0
    one, other = _centred_ranks(first, weights), _centred_ranks(second, weights)
    scale = np.sqrt((weights @ one**2) * (weights @ other**2))
    return float(weights @ (one * other) / scale) if scale else 0.0


def _centred_ranks(places: Indices, weights: Floats) -> Floats:
    shares = np.bincount(places, weights)
    return np.asarray((np.cumsum(shares) - (shares + shares.sum()) / 2)[places])
