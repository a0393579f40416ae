"""The combiner's own held-out predictions, for a further layer or for error analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.fields import Fields
from stackweights.core.target import Prediction
from stackweights.evaluation.validation import Fold
from stackweights.problems.problem import Problem


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Each row is predicted by a fit that never saw it. `rows` are places in the fit's input."""

    rows: Indices
    labels: NDArray[Any] | None = None
    probabilities: Floats | None = None
    predictions: Floats | None = None  # where numbers are predicted

    @classmethod
    def of(cls, folds: Sequence[Fold], data: Dataset, problem: Problem) -> Self:
        rows = np.concatenate([fold.split.test for fold in folds])
        order = np.argsort(rows)
        joined = Prediction.join([fold.predictions["combiner"] for fold in folds]).take(order)
        answer = problem.answer(joined, data.target)
        places = rows[order] if data.origins is None else data.origins[rows[order]]
        return cls(
            places, answer.get("labels"), answer.get("probabilities"), answer.get("predictions")
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: array.tolist() for name, array in vars(self).items() if array is not None}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        names = ("labels", "probabilities", "predictions")
        arrays = {name: np.array(fields.values[name]) for name in names if name in fields}
        return cls(fields.array("rows").astype(np.intp), **arrays)
