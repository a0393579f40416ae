"""The mean of minus the logarithm of the true class's probability."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.target import Labelled
from stackweights.metrics.metric import METRICS, MeanOfRows

# Keeps the log loss finite for a probability of exactly 0.
LOG_LOSS_FLOOR = 1e-15


@METRICS.add
class LogLoss(MeanOfRows):
    name = "log_loss"
    title = "log loss"
    aliases = (
        "logloss",
        "neg_log_loss",
        "cross_entropy",
        "nll",
        "mlogloss",
        "binary_logloss",
        "multi_logloss",
    )
    higher_is_better = False
    needs = "probabilities"
    rewards_calibration = True
    has_long_tail = True

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        return log_losses(truth.labels, values)


def log_losses(labels: Indices, probabilities: Floats) -> Floats:
    """[n] from [n, N]."""
    of_label = probabilities[np.arange(len(labels)), labels]
    return np.asarray(-np.log(np.maximum(of_label, LOG_LOSS_FLOOR)))
