"""The formula of the kind `label_stack`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.scaling import read_bounded
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import Node, constant, contract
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
from stackweights.formulas.multilabel.rule import LabelCalibration, read_pool_weights


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class LabelStack(Formula):
    """A label's logit is that of the calibrated pool, plus three linear terms.

    They are in the models' probabilities of that label, in their log odds, and in a few themes:
    sums over all labels' pooled probabilities, by which one label speaks for or against another.
    A model that gives no score counts as agreeing with the pool of the others.
    """

    kind: ClassVar[str] = "label_stack"
    problems: ClassVar[tuple[str, ...]] = ("multilabel",)

    pool: Floats  # [M] summing to 1
    calibration: LabelCalibration
    probability_weights: Floats  # [M, L]
    log_odds_weights: Floats  # [M, L]
    themes: Floats  # [L, T]
    theme_weights: Floats  # [T, L]
    chances: Chances

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        pooled, each = pool_of(self.chances.of(scores), self.pool, scores.present)
        floor = self.calibration.floor
        logits = self.calibration.logits(pooled) + pooled @ self.themes @ self.theme_weights
        logits += np.einsum("njl,jl->nl", each, self.probability_weights)
        logits += np.einsum("njl,jl->nl", log_odds(each, floor), self.log_odds_weights)
        found = sigmoid(logits)
        return found, found

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        pooled, each = pool_graph(self.chances.graph(given), self.pool, given)
        themes = contract(pooled, constant(self.themes, "themes")).named("theme")
        found = sigmoid_of(
            self.calibration.graph(pooled)
            + contract(themes, constant(self.theme_weights, "theme_weights"))
            + given.weigh(each, self.probability_weights)
            + given.weigh(log_odds_of(each, self.calibration.floor), self.log_odds_weights)
        )
        return found, found

    def used(self) -> Mask:
        is_corrected = self.probability_weights.any(axis=1) | self.log_odds_weights.any(axis=1)
        return np.asarray((self.pool > 0) | is_corrected)

    def influence(self, data: Dataset) -> Floats:
        """How far a model moves the probabilities when its log odds move, over rows and labels."""
        pooled, each = pool_of(self.chances.of(data.given), self.pool, data.present)
        floor, found = self.calibration.floor, self.apply(data.given)[1]
        through_pool = self.calibration.slopes / ((pooled + floor) * (1 + floor - pooled))
        slopes = self.pool[:, None] * through_pool[:, None] + self.probability_weights
        slopes = slopes * (each + floor) * (1 + floor - each) + self.log_odds_weights
        by_label = np.einsum("njl,nl->jl", slopes, data.weights[:, None] * found * (1 - found))
        return np.asarray((np.abs(by_label).sum(axis=1) + 1e-12) * self.used())

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            pool=spread_out(self.pool, columns, n_models),
            probability_weights=spread_out(self.probability_weights, columns, n_models),
            log_odds_weights=spread_out(self.log_odds_weights, columns, n_models),
            chances=self.chances.widen(columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        names = "pool", "probability_weights", "log_odds_weights", "themes", "theme_weights"
        lists = {name: getattr(self, name).tolist() for name in names}
        return lists | {"calibration": self.calibration.to_dict(), **self.chances.to_dict()}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        n_labels, n_themes = target.width, max(1, len(fields.array("theme_weights")))
        return cls(
            read_pool_weights(fields, "pool", n_models),
            LabelCalibration.from_fields(fields.nested("calibration"), n_labels),
            read_bounded(fields, "probability_weights", (n_models, n_labels)),
            read_bounded(fields, "log_odds_weights", (n_models, n_labels)),
            read_bounded(fields, "themes", (n_labels, n_themes)),
            read_bounded(fields, "theme_weights", (n_themes, n_labels)),
            Chances.from_fields(fields, n_models),
        )
