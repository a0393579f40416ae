"""The formula of the kind `weighted_values`."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import MODELS, Node, constant, maximum, median, where
from stackweights.formulas.graph_scores import GivenScores
from stackweights.formulas.values.arithmetic import (
    PROBLEMS,
    Finish,
    median_of,
    uncrossed,
    uncrossed_node,
    weigh,
    widened,
)

_NO_WEIGHT = 1e-30


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class WeightedValues(Formula):
    """A weighted sum and an intercept.

    A gap takes the mean of the row's scores under the weights' sizes, which for a weighted mean
    shares its weight among the rest. Where no weighted model is left, or always if `by_median`,
    it takes the median of the `stand_ins`.
    """

    kind: ClassVar[str] = "weighted_values"
    problems: ClassVar[tuple[str, ...]] = PROBLEMS

    weights: Floats  # [M] or [M, K]
    intercept: Floats  # [K]
    stand_ins: Mask  # [M] including every model with a weight
    by_median: bool = False
    finish: Finish = field(default_factory=Finish)

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        read = np.flatnonzero(self.used() if scores.present is None else self.stand_ins)
        own = scores.select(read)
        values = uncrossed(own.values)
        if own.present is not None and len(read):
            filling = median_of(values, own.present)
            if not self.by_median:
                sizes = own.present * self._sizes()[read]
                total = sizes.sum(axis=1, keepdims=True)
                summed = np.einsum("nj,njk->nk", sizes, values)
                np.divide(summed, total, out=filling, where=total >= _NO_WEIGHT)
            values = np.where(own.present[:, :, None], values, filling[:, None])
        return self.finish.apply(weigh(values, self.weights[read]) + self.intercept)

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        values = uncrossed_node(given.scores)
        if given.present is not None:
            filling = median(values, given.present)
            if not self.by_median:
                sizes = given.present * given.by_model(self._sizes(), "sizes")
                total = sizes.reduce("sum", MODELS).named("total")
                mean = (values * sizes).reduce("sum", MODELS) / maximum(total, _NO_WEIGHT)
                filling = where(total >= _NO_WEIGHT, mean, filling)
            values = where(given.present >= 1, values, filling.named("filling"))
        intercept = constant(self.intercept, "intercept")
        return self.finish.graph(given.weigh(values, self.weights) + intercept)

    def _sizes(self) -> Floats:
        return np.asarray(np.abs(self.weights).reshape(len(self.weights), -1).mean(axis=1))

    def used(self) -> Mask:
        return self._sizes() > 0

    def consulted(self) -> Mask:
        return self.stand_ins

    def influence(self, data: Dataset) -> Floats:
        return self._sizes()

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            weights=spread_out(self.weights, columns, n_models),
            stand_ins=widened(self.stand_ins, columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "weights": self.weights.tolist(),
            "intercept": self.intercept.tolist(),
            "stand_ins": self.stand_ins.tolist(),
            "by_median": self.by_median,
            **self.finish.to_dict(),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        weights = fields.array("weights", (n_models,), (n_models, target.width))
        stand_ins = weights.reshape(n_models, -1).any(axis=1)
        if "stand_ins" in fields:
            stand_ins = stand_ins | (fields.array("stand_ins", (n_models,)) != 0)
        return cls(
            weights,
            fields.array("intercept", (target.width,)),
            np.asarray(stand_ins),
            fields.flag("by_median", False),
            Finish.from_fields(fields),
        )
