"""The share of all rows' labels that are decided wrongly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS, MeanOfRows


@METRICS.add
class Hamming(MeanOfRows):
    problem = "multilabel"
    name = "hamming"
    title = "Hamming loss"
    aliases = ("hamming_loss",)
    higher_is_better = False
    needs = "labels"

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        called = values >= 0.5 if decided is None else decided
        return np.asarray((called != truth.labels).mean(axis=1))
