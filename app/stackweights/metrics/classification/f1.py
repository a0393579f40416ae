"""The harmonic mean of precision and recall: of the positive one of two classes, else macro."""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.confusion import TotalsMetric, ratio
from stackweights.metrics.metric import METRICS, Scorer, Trial


@METRICS.add
class F1(TotalsMetric):
    name = "f1"
    title = "F1"
    aliases: tuple[str, ...] = ("f1_score",)
    beta = 1.0
    is_for_positive_class = True

    def score_totals(self, hits: Floats, true: Floats, called: Floats, positive: int) -> Floats:
        per_class = ratio((1 + self.beta**2) * hits, self.beta**2 * true + called)
        if hits.shape[-1] == 2 and self.is_for_positive_class:
            return per_class[..., positive]
        return ratio(per_class.sum(axis=-1), (true + called > 0).sum(axis=-1))

    def scorer(self, trial: Trial) -> Scorer:
        if not trial.is_blind:
            return super().scorer(trial)
        return lambda weights: self._best_guess(trial.weighted(weights))

    def _best_guess(self, truth: Labelled) -> float:
        """What guessing reaches. Always naming the commonest class would score below noise."""
        shares = np.bincount(truth.labels, truth.weights, truth.target.width)
        if len(shares) > 2 or not self.is_for_positive_class:
            return 1 / int(np.count_nonzero(shares))
        share = shares[truth.target.positive]
        return float((1 + self.beta**2) * share / (self.beta**2 * share + 1))
