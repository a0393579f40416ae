"""The mean of 1 / the true class's rank, where a rank past `k` counts as 0."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.core.target import Labelled
from stackweights.metrics.classification.top_k_accuracy import Guesses, ranks_of
from stackweights.metrics.metric import METRICS, MeanOfRows


@METRICS.add
@dataclass(frozen=True)
class MapAtK(MeanOfRows):
    k: Guesses

    name = "map_at_k"
    title = "MAP at k"
    aliases = ("mapk",)
    higher_is_better = True
    needs = "probabilities"

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        ranks = ranks_of(truth.labels, values)
        return np.where(ranks <= min(self.k, values.shape[1]), 1 / ranks, 0.0)
