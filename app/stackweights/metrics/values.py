"""What the metrics of predicted numbers share."""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Floats, Mask
from stackweights.core.errors import InputError, show
from stackweights.core.target import Labelled
from stackweights.metrics.metric import Metric, Needs, Scorer, Trial

# The convex losses that methods minimise in a metric's place.
Surrogate = Literal["squared", "absolute", "relative", "symmetric", "logarithmic", "poisson"]


class ValueMetric(Metric):
    problem = "regression"
    needs: Needs = "values"
    higher_is_better = False
    surrogate: Surrogate = "squared"

    def lowest(self, truth: Labelled) -> float | None:
        """The least that a combiner may predict, if the metric has such a bound."""
        return None

    def refuse_labels(self, data: Dataset, wrong: Mask, needed: str, other: str) -> None:
        for row in np.flatnonzero(wrong)[:1]:
            raise InputError(
                "label_out_of_range",
                f"«labels» has {show(data.labels[row])} at row {data.row_number(row)}, and "
                f"«metric» {self.name} needs labels {needed}. Drop such rows, or use {other}.",
                "labels",
            )


class MeanError(ValueMetric):
    """The weighted mean of an error for each row, or the root of that mean."""

    is_root = False

    @abstractmethod
    def errors(self, labels: Floats, predicted: Floats) -> Floats:
        """Elementwise."""

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        return self._of_mean(truth.weights @ self.errors(truth.labels, values[:, 0]))

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        """A root is linearised at these rows, which gives its interval by the delta method."""
        errors = self.errors(truth.labels, values[:, 0])
        root = self._of_mean(truth.weights @ errors)
        return (errors / root + root) / 2 if self.is_root and root else errors

    def scorer(self, trial: Trial) -> Scorer:
        errors = self.errors(trial.truth.labels, trial.prediction.values[:, 0])
        return lambda weights: self._of_mean(weights @ errors)

    def _of_mean(self, mean: float | Floats) -> float:
        return float(np.sqrt(mean) if self.is_root else mean)
