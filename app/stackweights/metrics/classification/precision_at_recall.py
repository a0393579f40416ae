"""The best precision among the thresholds that reach a recall."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.core.validation import Number
from stackweights.formulas.decision import Decision, Offsets, Threshold
from stackweights.metrics.metric import METRICS
from stackweights.metrics.ranking import RankingMetric

_LOWEST_THRESHOLD = 1e-12


@METRICS.add
@dataclass(frozen=True)
class PrecisionAtRecall(RankingMetric):
    recall: Annotated[Number, Field(gt=0, le=1, description="The recall to reach.", examples=[0.8])]

    name = "precision_at_recall"
    title = "precision at the recall"
    has_decision_rule = decides_for_every_method = True
    is_for_positive_class = True

    def score_counts(self, hits: Floats, false_alarms: Floats) -> float:
        first = np.searchsorted(hits, hits[-1] * self.recall * (1 - 1e-12))
        return float((hits[first:] / (hits[first:] + false_alarms[first:])).max())

    def luck_of_guessing(self, n_rows: float) -> float:
        # The best of many thresholds flatters noise, by the error of a share among so few rows.
        return float(0.5 * np.sqrt((1 - self.recall) / (self.recall * n_rows)))

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        n_classes = values.shape[1]
        if n_classes == 2:
            return Threshold(self._threshold(values, truth, truth.target.positive))
        # One label a row cannot give every class the recall: pick the class furthest past its own.
        thresholds = [self._threshold(values, truth, k) for k in range(n_classes)]
        offsets = -np.log(np.maximum(thresholds, _LOWEST_THRESHOLD))
        return Offsets(offsets - offsets.max())

    def _threshold(self, probabilities: Floats, truth: Labelled, k: int) -> float:
        """The highest at which new rows' expected recall is reached, if the rows allow."""
        is_positive = truth.labels == k
        if not is_positive.any():
            return 1.0
        scores, weights = probabilities[is_positive, k], truth.weights[is_positive]
        order = np.argsort(-scores)
        # A new positive outranks the r-th highest of n with a chance of r / (n + 1).
        chances = np.cumsum(weights[order]) / (weights.sum() + weights @ weights / weights.sum())
        return float(scores[order[min(int(np.searchsorted(chances, self.recall)), len(order) - 1)]])
