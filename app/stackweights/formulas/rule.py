"""The formula of the kind `rule`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import normalise, softmax, to_probabilities, weighted_sum
from stackweights.core.scaling import Scaling
from stackweights.core.target import Target
from stackweights.formulas.calibration import (
    Calibration,
    calibrated,
    read_calibration,
    write_calibration,
)
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import (
    MODELS,
    Node,
    Reduction,
    log,
    median,
    where,
)
from stackweights.formulas.graph_scores import (
    GivenScores,
    one_hot_of_highest,
    shares_of,
    softmax_of,
)

RULES = ("mean", "product", "max", "min", "median", "vote")
# Keeps one model's zero from vetoing a class in the product rule.
PRODUCT_FLOOR = 1e-12
# Added to a rule's class shares before the logarithm that calibration takes.
CALIBRATION_FLOOR = 1e-3
# In place of a gap. For the median it only has to sort last.
_WITHOUT_EFFECT = {"mean": 0.0, "vote": 0.0, "max": 0.0, "product": 1.0, "min": 1.0, "median": 1.0}


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class RuleFormula(Formula):
    """A rule over the models' probabilities, normalised to class shares.

    Only `mean` and `vote` use the size of a weight; the others use every model whose weight is
    not zero. Gaps are left out. With a calibration, probabilities are that of
    `log(share + CALIBRATION_FLOOR)`.
    """

    kind: ClassVar[str] = "rule"

    rule: str
    weights: Floats  # [M] not negative
    scaling: Scaling
    calibration: Calibration | None = None

    def class_scores(self, scores: Scores) -> Floats:
        """[n, N] shares that sum to 1."""
        used = np.flatnonzero(self.weights)
        own, weights = scores.select(used), self.weights[used, None]
        usable = None if own.usable is None else own.usable[:, :, None]
        if self.rule == "vote":
            # Counting whole votes first keeps ties exact.
            votes = own.values.argmax(axis=2)[:, :, None] == np.arange(own.values.shape[2])
            return normalise(((votes if usable is None else votes & usable) * weights).sum(axis=1))
        each = to_probabilities(own.values, own.types, self.scaling.select(used))
        if usable is not None:
            each = np.where(usable, each, _WITHOUT_EFFECT[self.rule])
        if self.rule == "mean":
            return normalise(weighted_sum(weights[:, 0], each))
        if self.rule == "product":
            return softmax(np.log(each + PRODUCT_FLOOR).sum(axis=1))
        if self.rule == "median" and usable is not None:
            return normalise(_median_of_first(np.sort(each, axis=1), usable.sum(axis=1)))
        return normalise(getattr(np, self.rule)(each, axis=1))

    @property
    def leaves_gaps_out(self) -> bool:
        return self.rule == "vote" or self.calibration is None

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        shares = self.class_scores(scores)
        if self.calibration is None:
            return shares, shares
        return shares, self.calibration.apply(np.log(shares + CALIBRATION_FLOOR))

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        if self.rule == "vote":
            each = one_hot_of_highest(given.scores)
        else:
            each = given.as_probabilities(self.scaling)
        # With gaps, the graph also reads models that only stand in for others.
        counted = given.by_model(self.used().astype(np.float64), "is_used")
        usable = given.usable and (given.usable * counted).named("counted")
        if usable is not None:
            each = where(usable >= 1, each, _WITHOUT_EFFECT[self.rule]).named("kept")
        if self.rule in ("mean", "vote"):
            shares = shares_of(given.weigh(each, self.weights).named("pooled"))
        elif self.rule == "product":
            shares = softmax_of(log(each + PRODUCT_FLOOR).reduce("sum", MODELS))
        elif self.rule == "median":
            shares = shares_of(median(each, usable).named("pooled"))
        else:
            shares = shares_of(each.reduce(cast(Reduction, self.rule), MODELS).named("pooled"))
        if self.calibration is None:
            return shares, shares
        return shares, calibrated(log(shares + CALIBRATION_FLOOR), self.calibration)

    def used(self) -> Mask:
        return self.weights > 0

    def influence(self, data: Dataset) -> Floats:
        return self.weights

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            weights=spread_out(self.weights, columns, n_models),
            scaling=self.scaling.widen(columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "weights": self.weights.tolist(),
            **self.scaling.to_dict(),
            **write_calibration(self.calibration),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        n_classes = target.width
        fields.require("rule")
        weights = fields.array("weights", (n_models,))
        if (weights < 0).any():
            fields.refuse("weights", "A rule's weights cannot be negative.")
        return cls(
            fields.choice("rule", RULES, "mean"),
            weights,
            Scaling.from_fields(fields, n_models, n_classes),
            read_calibration(fields, n_classes),
        )


def _median_of_first(ordered: Floats, counts: Indices) -> Floats:
    """[n, N] from [n, M, N] values sorted over the models, of which [n, 1] so many count."""
    middle = np.stack([(counts - 1) // 2, counts // 2], axis=1)
    return np.asarray(np.take_along_axis(ordered, middle, axis=1).mean(axis=1))
