"""The squared error of the probabilities. As in scikit-learn, two classes count as one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS, MeanOfRows


@METRICS.add
class Brier(MeanOfRows):
    name = "brier"
    title = "Brier score"
    aliases = ("brier_score", "brier_score_loss", "neg_brier_score")
    higher_is_better = False
    needs = "probabilities"
    rewards_calibration = True

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        of_label = values[np.arange(len(values)), truth.labels]
        squares = np.einsum("nk,nk->n", values, values) - 2 * of_label + 1
        return np.asarray(squares / 2 if values.shape[1] == 2 else squares)
