"""The share of rows whose class is among the `k` most probable."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.errors import InputError
from stackweights.core.target import Labelled
from stackweights.core.validation import Whole
from stackweights.metrics.metric import METRICS, MeanOfRows

Guesses = Annotated[
    Whole, Field(ge=1, description="How many of the most probable classes count.", examples=[2])
]


@METRICS.add
@dataclass(frozen=True)
class TopKAccuracy(MeanOfRows):
    k: Guesses = 2  # as for scikit-learn's scorer of this name

    name = "top_k_accuracy"
    title = "top-k accuracy"
    aliases = ("top_k", "top_k_accuracy_score")
    higher_is_better = True
    needs = "probabilities"
    is_always_reported = False

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        return np.asarray(ranks_of(truth.labels, values) <= self.k, dtype=np.float64)

    def check(self, data: Dataset) -> None:
        if self.k >= data.n_classes:
            raise InputError(
                "invalid_value",
                f"«metric.k» is {self.k}, so with {data.n_classes} classes every row is right. "
                f"Give at most {data.n_classes - 1}.",
                "metric.k",
            )


def ranks_of(labels: Indices, probabilities: Floats) -> Indices:
    """[n] from 1 for the most probable class. As in scikit-learn, the later class wins a tie."""
    own = probabilities[np.arange(len(labels)), labels, None]
    is_later = np.arange(probabilities.shape[1]) > labels[:, None]
    is_ahead = (probabilities > own) | ((probabilities == own) & is_later)
    return np.asarray(1 + np.count_nonzero(is_ahead, axis=1))
