"""The mean of each label's log loss."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.classification.log_loss import LOG_LOSS_FLOOR, LogLoss
from stackweights.metrics.metric import METRICS, MeanOfRows


@METRICS.add
class LabelLogLoss(MeanOfRows):
    problem = "multilabel"
    name, title, aliases = LogLoss.name, LogLoss.title, LogLoss.aliases
    higher_is_better = False
    needs = "probabilities"
    rewards_calibration = has_long_tail = True

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        of_outcome = np.abs(1 - truth.labels - values)
        return np.asarray(-np.log(np.maximum(of_outcome, LOG_LOSS_FLOOR)).mean(axis=1))
