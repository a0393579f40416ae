"""The recall at the lowest threshold that keeps to a false-positive rate."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.core.validation import Number
from stackweights.formulas.decision import TIE_TOLERANCE, Decision, Offsets, Threshold
from stackweights.metrics.metric import METRICS, Scorer, Trial
from stackweights.metrics.ranking import RankingMetric


@METRICS.add
@dataclass(frozen=True)
class RecallAtFpr(RankingMetric):
    fpr: Annotated[
        Number, Field(ge=0, le=1, description="The false-positive rate.", examples=[0.1])
    ]

    name = "recall_at_fpr"
    title = "recall at the false-positive rate"
    has_decision_rule = True
    is_for_positive_class = True

    def score_counts(self, hits: Floats, false_alarms: Floats) -> float:
        rates = false_alarms / false_alarms[-1]
        return float(hits[np.searchsorted(rates, self.fpr + 1e-12, side="right") - 1] / hits[-1])

    def scorer(self, trial: Trial) -> Scorer:
        # A guess reaches the rate itself, though a constant score reaches 0.
        return (lambda _: self.fpr) if trial.is_blind else super().scorer(trial)

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        n_classes = values.shape[1]
        if n_classes == 2:
            return Threshold(self._threshold(values, truth, truth.target.positive))
        # One label a row cannot hold every class to the rate: pick the class furthest past its own.
        thresholds = [self._threshold(values, truth, k) for k in range(n_classes)]
        has_rows = np.bincount(truth.labels, minlength=n_classes) > 0
        offsets = -np.log(np.where(has_rows, thresholds, 1.0))
        return Offsets(offsets - offsets.max())

    def _threshold(self, probabilities: Floats, truth: Labelled, k: int) -> float:
        """Just above the negative at which new rows' expected false-positive rate is kept."""
        is_negative = truth.labels != k
        if not is_negative.any():
            return 0.5
        scores, weights = probabilities[is_negative, k], truth.weights[is_negative]
        order = np.argsort(-scores)
        # A new negative outranks the r-th highest of n with a chance of r / (n + 1).
        chances = np.cumsum(weights[order]) / (weights.sum() + weights @ weights / weights.sum())
        last = max(0, int(np.searchsorted(chances, self.fpr, side="right")) - 1)
        return float(scores[order[last]] + 2 * TIE_TOLERANCE)
