"""The mean cost of the predictions, from a cost for each true and predicted class."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.errors import InputError, show_all
from stackweights.core.scaling import LARGEST
from stackweights.core.target import Labelled
from stackweights.core.validation import Number
from stackweights.core.values import as_list
from stackweights.formulas.decision import Decision, Threshold
from stackweights.formulas.least_cost import LeastCost
from stackweights.metrics.metric import METRICS, MeanOfRows

_Row = Annotated[list[Annotated[Number, Field(ge=-LARGEST, le=LARGEST)]], BeforeValidator(as_list)]


@METRICS.add
@dataclass(frozen=True)
class Cost(MeanOfRows):
    matrix: Annotated[
        list[_Row],
        BeforeValidator(
            lambda given: as_list(given.to_numpy() if hasattr(given, "columns") else given)
        ),
        Field(
            description="The cost of each `[true][predicted]` class, in the order of `classes`.",
            examples=[[[0, 1, 1], [3, 0, 1], [5, 2, 0]]],
        ),
    ]

    name = title = "cost"
    higher_is_better = False
    needs = "labels"
    has_decision_rule = decides_for_every_method = True

    def row_scores(
        self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None
    ) -> Floats:
        if decided is None:
            decided = self.fit_decision(values, truth).decide(values, values, truth.target)
        return np.asarray(np.array(self.matrix)[truth.labels, decided])

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        """The costs alone settle it. With two classes it is a threshold."""
        matrix = np.array(self.matrix)
        if len(matrix) == 2:
            positive, negative = truth.target.positive, 1 - truth.target.positive
            false_alarm = matrix[negative, positive] - matrix[negative, negative]
            miss = matrix[positive, negative] - matrix[positive, positive]
            if min(false_alarm, miss) > 0:
                return Threshold(float(false_alarm / (false_alarm + miss)))
        return LeastCost(matrix)

    def check(self, data: Dataset) -> None:
        size, widths = data.n_classes, sorted({len(row) for row in self.matrix})
        if len(self.matrix) != size or widths != [size]:
            raise InputError(
                "invalid_value",
                f"«metric.matrix» has {len(self.matrix)} rows of {show_all(widths or [0])} costs. "
                f"Give {size} rows of {size}: [true][predicted], in the order "
                f"{show_all(data.target.classes)}.",
                "metric.matrix",
            )
        matrix = np.array(self.matrix)
        never_dearer = (matrix == matrix.min(axis=1, keepdims=True)).all(axis=0)
        if never_dearer.any() or (matrix.diagonal() == matrix.max(axis=1)).all():
            fault = (
                f"predicting {show_all([data.target.classes[never_dearer.argmax()]])} is never "
                "dearer than another class"
                if never_dearer.any()
                else "the right class always costs the most"
            )
            message = f"In «metric.matrix» {fault}. Give costs as [true][predicted], gains below 0."
            raise InputError("invalid_value", message, "metric.matrix")
