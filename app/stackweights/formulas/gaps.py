"""What a combiner does about absent scores, around its formula. Complete rows never notice it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import softmax
from stackweights.core.scaling import read_bounded
from stackweights.formulas.filling import Filling
from stackweights.formulas.formula import Formula, apply_in_blocks, spread_out
from stackweights.formulas.graph import MODELS, Node, constant, log, where
from stackweights.formulas.graph_scores import GivenScores, softmax_of

# Keeps the logarithm of a probability of 0 finite.
TEMPERING_FLOOR = 1e-30


@dataclass(frozen=True, eq=False)
class Gaps:
    base_rate: Floats  # [K] for rows that no model scored
    filling: Filling | None = None
    # [M] An estimate hides its own error, so probabilities are raised to the power
    # 1 / (1 + the sum of these over the absent models).
    doubts: Floats | None = None

    def consulted(self, formula: Formula) -> Mask:
        """[M] the formula's models, and those that can stand in for them."""
        consulted = formula.consulted().copy()
        if self.filling is not None:
            consulted[self.filling.columns] = True
        return consulted

    def unscored(self, formula: Formula, present: Mask) -> Mask:
        """[n] the rows that get the base rate."""
        return np.asarray(~present[:, self.consulted(formula)].any(axis=1))

    def apply(self, formula: Formula, scores: Scores) -> tuple[Floats, Floats]:
        assert scores.present is not None
        filled = scores if self.filling is None else self.filling.fill(scores)
        ranked, values = apply_in_blocks(formula, filled)
        if self.doubts is not None:
            doubt = (~scores.present @ self.doubts)[:, None]
            tempered = softmax(np.log(values + TEMPERING_FLOOR) / (1 + doubt))
            values = np.where(doubt > 0, tempered, values)
        unscored = self.unscored(formula, scores.present)[:, None]
        if not unscored.any():
            return ranked, values
        if ranked.shape == values.shape:
            ranked = np.where(unscored, self.base_rate, ranked)
        return ranked, np.where(unscored, self.base_rate, values)

    def graph(self, formula: Formula, given: GivenScores) -> tuple[Node, Node]:
        """`apply` for the exports."""
        assert given.present is not None
        filled = given if self.filling is None else self.filling.graph(given)
        ranked, values = formula.graph(filled)
        if self.doubts is not None:
            absent = constant(1.0) - given.present
            doubt = (absent * given.by_model(self.doubts, "doubts")).reduce("sum", MODELS)
            values = softmax_of(log(values + TEMPERING_FLOOR) / (doubt.named("doubt") + 1))
        is_scored = given.present.reduce("sum", MODELS).named("scored") >= 1
        base_rate = constant(self.base_rate, "base_rate")
        if ranked.shape == values.shape:
            ranked = where(is_scored, ranked, base_rate)
        return ranked, where(is_scored, values, base_rate)

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            filling=self.filling and self.filling.widen(columns),
            doubts=None if self.doubts is None else spread_out(self.doubts, columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "base_rate": self.base_rate.tolist(),
            **({} if self.filling is None else {"filling": self.filling.to_dict()}),
            **({} if self.doubts is None else {"doubts": self.doubts.tolist()}),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, width: int) -> Self:
        filling, doubts = None, None
        if "filling" in fields:
            filling = Filling.from_fields(fields.nested("filling"), n_models, width)
        if "doubts" in fields:
            doubts = read_bounded(fields, "doubts", (n_models,))
            if doubts.min() < 0:
                fields.refuse("doubts", "Give numbers of 0 or more.")
        return cls(read_bounded(fields, "base_rate", (width,)), filling, doubts)
