"""The mean distance between the true and the predicted class, on the classes' scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.grades import scale_of
from stackweights.core.target import Labelled
from stackweights.formulas.decision import Decision
from stackweights.formulas.least_cost import LeastCost
from stackweights.metrics.metric import METRICS, MeanOfRows


@METRICS.add
class OrdinalMae(MeanOfRows):
    problem = "ordinal"
    name = "mae"
    title = "mean absolute error"
    aliases = ("mean_absolute_error", "neg_mean_absolute_error", "l1")
    higher_is_better = False
    needs = "labels"
    has_decision_rule = decides_for_every_method = True

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        if decided is None:
            decided = self.fit_decision(values, truth).decide(values, values, truth.target)
        scale = scale_of(truth.target.classes)
        return np.asarray(np.abs(scale[truth.labels] - scale[decided]))

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        """The least expected distance, which is at the median class."""
        scale = scale_of(truth.target.classes)
        return LeastCost(np.abs(scale[:, None] - scale))
