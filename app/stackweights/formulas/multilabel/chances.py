"""Scores of any type as each label's probability, in arrays and in the exports' graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import EMPTY_TOTAL
from stackweights.core.scaling import read_bounded
from stackweights.formulas.formula import spread_out
from stackweights.formulas.graph import Node, constant, exp, log, maximum, where
from stackweights.formulas.graph_scores import GivenScores

# Past this a probability is 1 in double precision.
_LARGEST_LOGIT = 40.0


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT))))


def log_odds(chances: Floats, floor: float) -> Floats:
    return np.log((chances + floor) / (1 + floor - chances))


def sigmoid_of(logits: Node) -> Node:
    bounded = _clipped(logits.named("logits"), -_LARGEST_LOGIT, _LARGEST_LOGIT)
    return constant(1.0) / (exp((constant(0.0) - bounded).named("against")) + 1)


def log_odds_of(chances: Node, floor: float) -> Node:
    return log((chances + floor) / (constant(1 + floor) - chances)).named("log_odds")


def _clipped(values: Node, low: float, high: float) -> Node:
    return where(values >= high, high, maximum(values, low))


def pool_of(chances: Floats, weights: Floats, present: Mask | None) -> tuple[Floats, Floats]:
    """The [n, L] weighted mean of the models present, and `chances` with that in each gap."""
    if present is None:
        return np.minimum(weights @ chances, 1), chances
    shares = present * weights
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), EMPTY_TOTAL)
    pooled = np.minimum(shares[:, None] @ chances, 1)
    return pooled[:, 0], np.where(present[:, :, None], chances, pooled)


def pool_graph(chances: Node, weights: Floats, given: GivenScores) -> tuple[Node, Node]:
    if given.present is None:
        return given.weigh(chances, weights).named("pooled"), chances
    total = maximum(given.weigh(given.present, weights).named("total"), EMPTY_TOTAL)
    pooled = (given.weigh(chances * given.present, weights) / total).named("pooled")
    return pooled, where(given.present >= 1, chances, pooled).named("filled")


@dataclass(frozen=True, eq=False)
class Chances:
    """A margin becomes `sigmoid(scale · score + offset)`. Other scores are kept within 0 and 1."""

    scales: Floats  # [M]
    offsets: Floats  # [M]

    @classmethod
    def neutral(cls, n_models: int) -> Self:
        return cls(np.ones(n_models), np.zeros(n_models))

    def of(self, scores: Scores) -> Floats:
        """A new array, shaped as the scores. Their second axis is the models."""
        chances = scores.values * _factors(scores.types)[:, None]
        np.clip(chances, 0, 1, out=chances)
        if margins := [j for j, kind in enumerate(scores.types) if kind == "margin"]:
            logits = scores.values[:, margins] * self.scales[margins, None]
            chances[:, margins] = sigmoid(logits + self.offsets[margins, None])
        return chances

    def graph(self, given: GivenScores) -> Node:
        is_margin, shares = np.array(given.score_types)[:, None] == "margin", given.scores
        if "percent" in given.score_types:
            shares = shares * constant(_factors(given.score_types)[:, None], "factors")
        shares = _clipped(shares, 0, 1)
        if not is_margin.any():
            return shares.named("p")
        logits = given.scores * given.by_model(self.scales, "margin_scales")
        from_margins = sigmoid_of(logits + given.by_model(self.offsets, "margin_offsets"))
        return where(constant(is_margin, "is_margin"), from_margins, shares).named("p")

    def select(self, columns: Sequence[int] | Indices) -> Self:
        return type(self)(self.scales.take(columns), self.offsets.take(columns))

    def widen(self, columns: Indices, n_models: int) -> Self:
        return type(self)(
            spread_out(self.scales, columns, n_models, fill=1.0),
            spread_out(self.offsets, columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"margin_scales": self.scales.tolist(), "margin_offsets": self.offsets.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int) -> Self:
        names = "margin_scales", "margin_offsets"
        return cls(*(read_bounded(fields, name, (n_models,)) for name in names))


def _factors(types: Sequence[str]) -> Floats:
    return np.array([0.01 if kind == "percent" else 1.0 for kind in types])
