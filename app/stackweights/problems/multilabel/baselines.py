"""The models' probabilities as they are, their mean, and the labels' frequencies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.formulas.multilabel.chances import sigmoid
from stackweights.formulas.multilabel.linear import LabelLinear
from stackweights.formulas.multilabel.rule import LabelRule
from stackweights.formulas.multilabel.thresholds import LabelThresholds
from stackweights.methods.method import Fitted
from stackweights.methods.multilabel.calibration import (
    base_rate_logits,
    fit_chances,
    fit_label_calibration,
    with_thresholds,
)
from stackweights.problems.problem import Baselines

_LEAST_SLOPE = 1e-3


class LabelBaselines(Baselines):
    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self._chances = fit_chances(data)

    def mean_of(self, models: Sequence[int]) -> Fitted:
        weights = np.zeros(self.data.n_models)
        weights[list(models)] = 1 / len(models)
        rule = LabelRule("mean", weights, self._chances)
        if any(self.data.score_types[j] != "vote" for j in models):
            return with_thresholds(rule, {}, self.data)
        # A unanimous vote is no claim of certainty. The labels stay those of the majority.
        curve = fit_label_calibration(rule, self.data)
        curve = replace(curve, slopes=np.maximum(curve.slopes, _LEAST_SLOPE))
        return Fitted(replace(rule, calibration=curve), {}, LabelThresholds(sigmoid(curve.offsets)))

    def base_rate(self) -> Fitted:
        weights = np.zeros(self.data.scores.shape[1:])
        formula = LabelLinear(weights, base_rate_logits(self.data), self._chances)
        return with_thresholds(formula, {}, self.data)
