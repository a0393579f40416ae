"""The share of rows whose class is predicted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.confusion import TotalsMetric, ratio
from stackweights.metrics.metric import METRICS


@METRICS.add
class Accuracy(TotalsMetric):
    name = title = "accuracy"
    aliases = (
        "acc",
        "accuracy_score",
        "f1_micro",
        "precision_micro",
        "recall_micro",
        "recall_weighted",
    )

    def score_totals(self, hits: Floats, true: Floats, called: Floats, positive: int) -> Floats:
        return ratio(hits.sum(axis=-1), true.sum(axis=-1))

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        called = values.argmax(axis=1) if decided is None else decided
        return np.asarray(called == truth.labels, dtype=np.float64)
