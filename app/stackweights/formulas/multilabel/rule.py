"""The formula of the kind `label_rule`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.scaling import read_bounded
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import Node, constant, median
from stackweights.formulas.graph_scores import GivenScores
from stackweights.formulas.multilabel.chances import (
    Chances,
    log_odds,
    log_odds_of,
    pool_graph,
    pool_of,
    sigmoid,
    sigmoid_of,
)


@dataclass(frozen=True, eq=False)
class LabelCalibration:
    """The logits `slopes · log_odds(p) + offsets`."""

    slopes: Floats  # [L]
    offsets: Floats  # [L]
    floor: float

    def logits(self, chances: Floats) -> Floats:
        return self.slopes * log_odds(chances, self.floor) + self.offsets

    def graph(self, chances: Node) -> Node:
        sloped = log_odds_of(chances, self.floor) * constant(self.slopes, "slopes")
        return sloped + constant(self.offsets, "offsets")

    def to_dict(self) -> dict[str, Any]:
        lists = {"slopes": self.slopes.tolist(), "offsets": self.offsets.tolist()}
        return lists | {"floor": float(self.floor)}

    @classmethod
    def from_fields(cls, fields: Fields, n_labels: int) -> Self:
        fields.require("floor")
        return cls(
            read_bounded(fields, "slopes", (n_labels,)),
            read_bounded(fields, "offsets", (n_labels,)),
            fields.number("floor", 1.0, minimum=1e-12, maximum=1),
        )


def read_pool_weights(fields: Fields, name: str, n_models: int) -> Floats:
    weights = fields.array(name, (n_models,))
    if (weights < 0).any() or abs(weights.sum() - 1) > 1e-13 * n_models:
        fields.refuse(name, "Give weights that are not negative and sum to 1.")
    return weights


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class LabelRule(Formula):
    """Each label's weighted mean over the models, or its median over those with a weight."""

    kind: ClassVar[str] = "label_rule"
    problems: ClassVar[tuple[str, ...]] = ("multilabel",)

    rule: str
    weights: Floats  # [M] summing to 1
    chances: Chances
    calibration: LabelCalibration | None = None

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        used = np.flatnonzero(self.weights)
        own = scores.select(used)
        each = self.chances.select(used).of(own)
        if self.rule == "mean":
            pooled = pool_of(each, self.weights[used], own.present)[0]
        elif own.present is None:
            pooled = np.median(each, axis=1)
        else:
            is_counted = own.present | ~own.present.any(axis=1, keepdims=True)
            pooled = np.nanmedian(np.where(is_counted[:, :, None], each, np.nan), axis=1)
        found = sigmoid(self.calibration.logits(pooled)) if self.calibration else pooled
        return found, found

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        each = self.chances.graph(given)
        if self.rule == "mean":
            pooled = pool_graph(each, self.weights, given)[0]
        else:
            pooled = median(each, given.present).named("pooled")
        found = sigmoid_of(self.calibration.graph(pooled)) if self.calibration else pooled
        return found, found

    def used(self) -> Mask:
        return self.weights > 0

    def influence(self, data: Dataset) -> Floats:
        return self.weights

    def widen(self, columns: Indices, n_models: int) -> Self:
        weights = spread_out(self.weights, columns, n_models)
        return replace(self, weights=weights, chances=self.chances.widen(columns, n_models))

    def to_dict(self) -> dict[str, Any]:
        document = {"rule": self.rule, "weights": self.weights.tolist(), **self.chances.to_dict()}
        return document | ({"calibration": self.calibration.to_dict()} if self.calibration else {})

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        fields.require("rule")
        calibration = None
        if "calibration" in fields:
            calibration = LabelCalibration.from_fields(fields.nested("calibration"), target.width)
        return cls(
            fields.choice("rule", ("mean", "median"), "mean"),
            read_pool_weights(fields, "weights", n_models),
            Chances.from_fields(fields, n_models),
            calibration,
        )
