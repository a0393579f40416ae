"""The formula of the kind `linear`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import has_rows_innermost, softmax, weighted_sum
from stackweights.core.target import Target
from stackweights.formulas.calibration import (
    Calibration,
    calibrated,
    read_calibration,
    write_calibration,
)
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import (
    Node,
)
from stackweights.formulas.graph_scores import (
    GivenScores,
)


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class LinearFormula(Formula):
    """Class scores linear in the scores as given; probabilities are their calibrated softmax."""

    kind: ClassVar[str] = "linear"

    weights: Floats  # [M], [M, N] or [N, M, N]
    calibration: Calibration | None = None

    def class_scores(self, scores: Floats) -> Floats:
        """[n, N]"""
        if self.weights.ndim == 3:
            if has_rows_innermost(scores):
                return np.tensordot(self.weights, scores.T, ([2, 1], [0, 1])).T
            flat = self.weights.reshape(len(self.weights), -1)
            return np.asarray(scores.reshape(len(scores), flat.shape[1]) @ flat.T)
        if self.weights.ndim == 2:
            return np.asarray(np.einsum("njk,jk->nk", scores, self.weights))
        return weighted_sum(self.weights, scores)

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        class_scores = self.class_scores(scores.values)
        to_shares = self.calibration.apply if self.calibration else softmax
        return class_scores, to_shares(class_scores)

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        class_scores = given.weigh(given.scores, self.weights)
        return class_scores, calibrated(class_scores, self.calibration)

    def used(self) -> Mask:
        return self._absolute_weights() > 0

    def influence(self, data: Dataset) -> Floats:
        # Probabilities share a scale. Percentages are 100 times it, and margins are measured by
        # the typical range of a row, which is at most 1 for probabilities.
        scales = np.array([100.0 if kind == "percent" else 1.0 for kind in data.score_types])
        for j, kind in enumerate(data.score_types):
            if kind == "margin":
                scales[j] = data.weights @ np.ptp(data.scores[:, j], axis=1) or 1.0
        return np.asarray(self._absolute_weights() * scales)

    def _by_model(self) -> Floats:
        return self.weights.swapaxes(0, 1) if self.weights.ndim == 3 else self.weights

    def _absolute_weights(self) -> Floats:
        by_model = self._by_model()
        return np.asarray(np.abs(by_model).reshape(len(by_model), -1).sum(axis=1))

    def widen(self, columns: Indices, n_models: int) -> Self:
        wide = spread_out(self._by_model(), columns, n_models)
        return replace(self, weights=wide.swapaxes(0, 1).copy() if wide.ndim == 3 else wide)

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), **write_calibration(self.calibration)}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        n_classes = target.width
        shapes = (n_models,), (n_models, n_classes), (n_classes, n_models, n_classes)
        return cls(fields.array("weights", *shapes), read_calibration(fields, n_classes))
