"""The formula of the kind `label_linear`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.scaling import read_bounded
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import Node, constant
from stackweights.formulas.graph_scores import GivenScores
from stackweights.formulas.multilabel.chances import (
    Chances,
    pool_graph,
    pool_of,
    sigmoid,
    sigmoid_of,
)


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class LabelLinear(Formula):
    """`sigmoid(Σ_j weights[j, l] · p[j, l] + offsets[l])`. A gap gets the others' mean."""

    kind: ClassVar[str] = "label_linear"
    problems: ClassVar[tuple[str, ...]] = ("multilabel",)

    weights: Floats  # [M, L]
    offsets: Floats  # [L]
    chances: Chances

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        each = self.chances.of(scores)
        if scores.present is not None:
            each = pool_of(each, self.used().astype(np.float64), scores.present)[1]
        found = sigmoid(np.einsum("njl,jl->nl", each, self.weights) + self.offsets)
        return found, found

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        each = pool_graph(self.chances.graph(given), self.used().astype(np.float64), given)[1]
        summed = given.weigh(each, self.weights)
        found = sigmoid_of(summed + constant(self.offsets, "offsets"))
        return found, found

    def used(self) -> Mask:
        return np.asarray(self.weights.any(axis=1))

    def influence(self, data: Dataset) -> Floats:
        return np.asarray(np.abs(self.weights).sum(axis=1))

    def widen(self, columns: Indices, n_models: int) -> Self:
        weights = spread_out(self.weights, columns, n_models)
        return replace(self, weights=weights, chances=self.chances.widen(columns, n_models))

    def to_dict(self) -> dict[str, Any]:
        lists = {"weights": self.weights.tolist(), "offsets": self.offsets.tolist()}
        return lists | self.chances.to_dict()

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        return cls(
            read_bounded(fields, "weights", (n_models, target.width)),
            read_bounded(fields, "offsets", (target.width,)),
            Chances.from_fields(fields, n_models),
        )
