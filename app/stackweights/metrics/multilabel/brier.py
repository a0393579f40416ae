"""The mean of each label's squared error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.classification.brier import Brier
from stackweights.metrics.metric import METRICS, MeanOfRows


@METRICS.add
class LabelBrier(MeanOfRows):
    problem = "multilabel"
    name, title, aliases = Brier.name, Brier.title, Brier.aliases
    higher_is_better = False
    needs = "probabilities"
    rewards_calibration = True

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        errors = truth.labels - values
        return np.asarray(np.einsum("nl,nl->n", errors, errors) / values.shape[1])
