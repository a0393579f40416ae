"""Estimates of absent class scores: their mean, given the other models' scores on that row.

The models' centred log probabilities are taken as jointly normal, with a few common factors. So
a row costs one tiny linear system, whatever its gaps, and even SQL can solve that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask, Scores, row_blocks
from stackweights.core.fields import Fields
from stackweights.core.probabilities import class_sum, normalise, quick_order, softmax, weighted_sum
from stackweights.core.scaling import read_bounded
from stackweights.formulas.graph import CLASSES, MODELS, Node, constant, log, maximum, where
from stackweights.formulas.graph_scores import GivenScores, shares_of, softmax_of

MOST_FACTORS = 6

_Term = TypeVar("_Term", Floats, Node)


@dataclass(frozen=True, eq=False)
class Filling:
    """Every array is over the `C` models in `columns`."""

    columns: Indices  # [C] in rising order
    means: Floats  # [C, N]
    loadings: Floats  # [C, R]
    noise: Floats  # [C] the variance that the factors leave
    floor: float  # added to probabilities before the logarithm

    def fill(self, scores: Scores) -> Scores:
        if scores.present is None:
            return scores
        values, filled = scores.values.copy("K"), np.zeros(len(scores.types), dtype=bool)
        filled[self.columns] = True
        own = scores.select(self.columns)
        assert own.present is not None
        for block in row_blocks(own.values):
            part = own.take(block)
            rows, models = np.nonzero(~own.present[block])
            if len(rows):
                values[block][rows, self.columns[models]] = self._estimate(part, rows, models)
        return Scores(values, scores.types, scores.present, filled)

    def _estimate(self, scores: Scores, rows: Indices, models: Indices) -> Floats:
        """[G, N] for the gaps at these [G] rows and models."""
        assert scores.present is not None
        scaled = self.loadings / self.noise[:, None]
        deviations = centred_logs(scores, self.floor)
        deviations -= self.means
        deviations[rows, models] = 0
        # Rows with the same gaps, as when a model is down, share one system.
        is_alike = (scores.present == scores.present[0]).all()
        present = scores.present[:1] if is_alike else scores.present
        pairs = scaled[:, :, None] * self.loadings[:, None]
        precision = np.tensordot(present, pairs, 1) + np.eye(scaled.shape[1])
        if is_alike:
            absent = self.loadings[~present[0]]
            slopes = absent @ np.linalg.solve(precision[0], scaled.T)
            moves = np.stack([weighted_sum(one, deviations) for one in slopes], axis=1)
        else:
            matrix = [list(row) for row in precision.transpose(1, 2, 0)[..., None]]
            factors = _solve(matrix, [weighted_sum(one, deviations) for one in scaled.T])
            moves = np.einsum("gr,rgk->gk", self.loadings[models], np.array(factors)[:, rows])
        logs = self.means[models] + moves.reshape(len(rows), -1)
        padded = softmax(logs) * (1 + logs.shape[1] * self.floor)
        shares = normalise(np.maximum(padded - self.floor, 0)) * _full_scores(scores.types)[models]
        return np.where(_is_margin(scores.types)[models], logs, shares)

    def graph(self, given: GivenScores) -> GivenScores:
        """`fill` for the exports."""
        assert given.present is not None
        n_models, width = given.scores.shape
        own = np.searchsorted(given.used, self.columns)

        def spread(values: Floats, name: str) -> Node:
            wide = np.zeros((n_models, values[0].size))
            wide[own] = values.reshape(len(own), -1)
            return constant(wide, name)

        is_margin = constant(_is_margin(given.score_types), "is_margin")
        shares = shares_of(maximum(given.scores, 0).named("clipped"))
        logs = where(is_margin, given.scores, log(shares + self.floor)).named("logs")
        centred = logs - logs.reduce("sum", CLASSES).named("level") / width
        means, scaled = spread(self.means, "means"), self.loadings / self.noise[:, None]
        deviations = ((centred - means) * given.present).named("deviations")
        pairs = range(scaled.shape[1])
        precision = [
            [
                (given.present * spread(scaled[:, a] * self.loadings[:, b], "products"))
                .reduce("sum", MODELS)
                .named("precision")
                + float(a == b)
                for b in pairs
            ]
            for a in pairs
        ]
        evidence = [(deviations * spread(s, "scaled")).reduce("sum", MODELS) for s in scaled.T]
        estimate = means
        for factor, loadings in zip(_solve(precision, evidence), self.loadings.T, strict=True):
            estimate = factor.named("factor") * spread(loadings, "loadings") + estimate
        padded = softmax_of(estimate.named("estimate")) * (1 + width * self.floor)
        unpadded = shares_of(maximum(padded - self.floor, 0).named("unpadded"))
        full = constant(_full_scores(given.score_types), "full_scores")
        usable = maximum(given.present, spread(np.ones(len(own)), "is_filled")).named("usable")
        guessed = where(is_margin, estimate, unpadded * full)
        values = where(given.present >= usable, given.scores, guessed).named("filled")
        return replace(given, scores=values, usable=usable)

    def among(self, models: Indices) -> "Filling | None":
        """From the scores of these models only."""
        kept = np.isin(self.columns, models)
        if np.count_nonzero(kept) < 2:
            return None
        return Filling(
            self.columns[kept], self.means[kept], self.loadings[kept], self.noise[kept], self.floor
        )

    def widen(self, columns: Indices) -> Self:
        return replace(self, columns=columns[self.columns])

    def to_dict(self) -> dict[str, Any]:
        arrays = ("columns", "means", "loadings", "noise")
        return {name: getattr(self, name).tolist() for name in arrays} | {"floor": self.floor}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("floor")
        columns = fields.array("columns")
        if not np.array_equal(columns, np.intersect1d(columns, np.arange(n_models))):
            fields.refuse("columns", "Give positions among the models, in rising order.")
        size = len(columns)
        noise = read_bounded(fields, "noise", (size,))
        if noise.min() <= 0:
            fields.refuse("noise", "Give variances above zero.")
        return cls(
            columns.astype(np.intp),
            read_bounded(fields, "means", (size, n_classes)),
            read_bounded(fields, "loadings", *((size, r + 1) for r in range(MOST_FACTORS))),
            noise,
            fields.number("floor", 1.0, above=0, maximum=1),
        )


def centred_logs(scores: Scores, floor: float) -> Floats:
    """[n, M, N] log probabilities, or margins as they are, less their mean over the classes."""
    logs = normalise(np.maximum(scores.values, 0, order=quick_order(scores.values)))
    logs += floor
    np.log(logs, out=logs)
    margins = _is_margin(scores.types)[:, 0]
    logs[:, margins] = scores.values[:, margins]
    logs -= class_sum(logs) / logs.shape[2]
    return logs


def _is_margin(types: Sequence[str]) -> Mask:
    return np.asarray(np.array(types)[:, None] == "margin")


def _full_scores(types: Sequence[str]) -> Floats:
    return np.where(np.array(types)[:, None] == "percent", 100.0, 1.0)


def _solve(matrix: list[list[_Term]], right: list[_Term]) -> list[_Term]:
    """Gaussian elimination in place, of a positive definite system. It reads the upper half."""
    size = len(right)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            multiple = matrix[pivot][row] / matrix[pivot][pivot]
            right[row] = right[row] - multiple * right[pivot]
            for column in range(row, size):
                matrix[row][column] = matrix[row][column] - multiple * matrix[pivot][column]
    for row in reversed(range(size)):
        for column in range(row + 1, size):
            right[row] = right[row] - matrix[row][column] * right[column]
        right[row] = right[row] / matrix[row][row]
    return right
