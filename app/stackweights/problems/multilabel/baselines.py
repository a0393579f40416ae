"""The models' probabilities as they are, their mean, and the labels' frequencies."""

from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.formulas.multilabel.linear import LabelLinear
from stackweights.formulas.multilabel.rule import LabelRule
from stackweights.methods.method import Fitted
from stackweights.methods.multilabel.calibration import (
    base_rate_logits,
    fit_chances,
    with_thresholds,
)
from stackweights.problems.problem import Baselines


class LabelBaselines(Baselines):
    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self._chances = fit_chances(data)

    def mean_of(self, models: Sequence[int]) -> Fitted:
        weights = np.zeros(self.data.n_models)
        weights[list(models)] = 1 / len(models)
        return with_thresholds(LabelRule("mean", weights, self._chances), {}, self.data)

    def base_rate(self) -> Fitted:
        weights = np.zeros(self.data.scores.shape[1:])
        formula = LabelLinear(weights, base_rate_logits(self.data), self._chances)
        return with_thresholds(formula, {}, self.data)
