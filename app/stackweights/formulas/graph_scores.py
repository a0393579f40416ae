"""The steps that the graphs of several formulas share."""

from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.probabilities import EMPTY_TOTAL
from stackweights.core.scaling import Scaling
from stackweights.formulas.graph import (
    CLASSES,
    MODELS,
    Node,
    constant,
    contract,
    exp,
    where,
)


@dataclass(frozen=True, eq=False)
class GivenScores:
    scores: Node
    used: Indices
    score_types: list[str]
    present: Node | None = None  # [row, M, 1] of 0 and 1; None unless the export takes gaps
    usable: Node | None = None  # the same, counting estimates as present

    def by_model(self, values: Floats, name: str) -> Node:
        """The used models' part of [M] or [M, N] values."""
        return constant(values[self.used].reshape(len(self.used), -1), name)

    def weigh(self, values: Node, weights: Floats) -> Node:
        """[row, 1, N] sums over the models, under [M], [M, N] or [N, M, N] weights."""
        if weights.ndim < 3:
            return (values * self.by_model(weights, "weights")).reduce("sum", MODELS)
        matrix = weights[:, self.used].reshape(len(weights), -1).T
        return contract(values, constant(matrix, "weights"))

    def as_probabilities(self, scaling: Scaling) -> Node:
        is_margin = np.array(self.score_types)[:, None] == "margin"
        has_offsets = scaling.offsets[self.used].any(axis=1, keepdims=True)
        clipped = where(self.scores >= 0, self.scores, 0)
        if (has_offsets & ~is_margin).any():
            clipped = clipped * self.by_model(scaling.factors, "score_factors")
        shares = shares_of(clipped.named("clipped"))
        if not is_margin.any():
            return shares.named("p")
        logits = self.scores * self.by_model(scaling.margin_scales, "margin_scales")
        if (has_offsets & is_margin).any():
            logits = logits + self.by_model(scaling.offsets, "score_offsets")
        from_margins = softmax_of(logits)
        if is_margin.all():
            return from_margins.named("p")
        return where(constant(is_margin, "is_margin"), from_margins, shares).named("p")


def one_hot_of_highest(scores: Node) -> Node:
    highest = scores.reduce("max", CLASSES).named("highest")
    tied = where(scores >= highest, positions_of(scores), scores.shape[1]).named("tied")
    return where(tied.reduce("min", CLASSES).named("first_tied") >= tied, 1, 0).named("votes")


def positions_of(values: Node) -> Node:
    return constant(np.arange(values.shape[1], dtype=np.float64), "positions")


def softmax_of(logits: Node, *, shift: bool = True) -> Node:
    """Logits within ±SAFE_EXPONENT need no `shift`."""
    logits.named(logits.name or "logits")
    if shift:
        logits = logits - logits.reduce("max", CLASSES).named("highest")
    powers = exp(logits).named("powers")
    return powers / powers.reduce("sum", CLASSES).named("total")


def shares_of(shares: Node) -> Node:
    total = shares.reduce("sum", CLASSES).named("total")
    return where(total >= EMPTY_TOTAL, shares / total, 1 / shares.shape[1])
