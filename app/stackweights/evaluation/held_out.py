"""Scoring predictions on the held-out rows of several folds, under any weighting of the rows."""

from collections.abc import Callable, Sequence

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.evaluation.validation import Predictions
from stackweights.metrics.scoring import (
    RANKING_METRICS,
    Metric,
    Ranking,
    Truth,
    ranked_classes,
    row_losses,
)

Scorer = Callable[[Floats], float]
Curves = list[list[tuple[slice, Ranking]]]


class HeldOutRows:
    """The test rows of all folds, one fold after another."""

    def __init__(self, data: Dataset, tests: Sequence[Indices]) -> None:
        self.rows = np.concatenate(tests)
        self.truth = Truth.of(data, self.rows)
        self.n_classes = data.n_classes
        ends = np.cumsum([len(test) for test in tests])
        self._folds = [slice(end - len(test), end) for end, test in zip(ends, tests, strict=True)]

    def score(self, metric: Metric, predictions: Predictions) -> float:
        return self.scorer(metric, predictions)(self.truth.weights)

    def score_all(self, metrics: Sequence[Metric], predictions: Predictions) -> dict[str, float]:
        curves = self._curves(predictions)
        return {m.name: self.scorer(m, predictions, curves)(self.truth.weights) for m in metrics}

    def scorer(
        self, metric: Metric, predictions: Predictions, curves: Curves | None = None
    ) -> Scorer:
        """The score as a function of row weights that sum to 1."""
        if predictions.is_blind and metric.name in ("f1", "recall_at_fpr"):
            return lambda weights: self._best_guess(metric, weights)
        if metric.name in RANKING_METRICS:
            ranked = curves or self._curves(predictions)
            return lambda weights: _score_curves(metric, ranked, weights)
        return lambda weights: metric.score(
            Truth(self.truth.labels, weights, self.truth.positive),
            predictions.probabilities,
            predictions.labels,
        )

    def _best_guess(self, metric: Metric, weights: Floats) -> float:
        """What guessing reaches. Always naming the commonest class would score below noise."""
        if metric.name == "recall_at_fpr":
            return metric.fpr or 0.0
        shares = np.bincount(self.truth.labels, weights, self.n_classes)
        if self.n_classes > 2:
            return 1 / int(np.count_nonzero(shares))
        return float(2 * shares[self.truth.positive] / (1 + shares[self.truth.positive]))

    def row_scores(self, metric: Metric, predictions: Predictions) -> Floats | None:
        """[n] scores whose weighted mean is the metric, for the metrics that are such a mean."""
        if metric.name == "accuracy":
            return np.asarray(predictions.labels == self.truth.labels, dtype=np.float64)
        if metric.higher_is_better:
            return None
        return row_losses(metric.name, self.truth.labels, predictions.probabilities)

    def _curves(self, predictions: Predictions) -> Curves:
        """For each class, a ranking within each fold that has rows both in and outside it.

        Ranking across folds would mix different fits' scales, and put a constant below chance.
        """
        curves = []
        for k in ranked_classes(self.truth, self.n_classes):
            members = self.truth.labels == k
            folds = [f for f in self._folds if members[f].any() and not members[f].all()]
            scores = predictions.probabilities[:, k]
            curves.append([(f, Ranking(scores[f], members[f])) for f in folds or [slice(None)]])
        return curves


def _score_curves(metric: Metric, curves: Curves, weights: Floats) -> float:
    def mean_over_folds(folds: list[tuple[slice, Ranking]]) -> float:
        sizes = [weights[rows].sum() for rows, _ in folds]
        scores = [metric.score_curve(ranking, weights[rows]) for rows, ranking in folds]
        return float(np.dot(scores, sizes) / sum(sizes))

    return sum(map(mean_over_folds, curves)) / len(curves)
