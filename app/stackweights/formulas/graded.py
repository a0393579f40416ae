"""The formula of the kind `graded`."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import normalise, to_probabilities
from stackweights.core.scaling import Scaling, read_bounded
from stackweights.core.target import Target
from stackweights.formulas.cut_points import expected_positions
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import CLASSES, MODELS, Node, constant, maximum, where
from stackweights.formulas.graph_scores import GivenScores, positions_of
from stackweights.formulas.multilabel.chances import log_odds, log_odds_of, sigmoid, sigmoid_of

# The larger, the less a model's certainty of the first or last class counts.
_FLOOR = 0.3


def opinions_of(scores: Scores, scaling: Scaling) -> Floats:
    """[n, M] each model's expected position, stretched near the ends, where it levels off."""
    each = to_probabilities(scores.values, scores.types, scaling)
    return log_odds(expected_positions(each) / (each.shape[2] - 1), _FLOOR)


def with_consensus(deviations: Floats, usable: Mask | None) -> Floats:
    """[n, M] with the mean of the row's other models in each gap."""
    if usable is None:
        return deviations
    totals = (deviations * usable).sum(axis=1, keepdims=True)
    return np.where(usable, deviations, totals / np.maximum(usable.sum(axis=1, keepdims=True), 1))


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class GradedFormula(Formula):
    """A cumulative logit in the models' opinions, mixed with a formula that ignores the order.

    `P(class > k) = sigmoid(Σ_j slopes[j] · (opinion[j] − means[j]) − cuts[k])`
    """

    kind: ClassVar[str] = "graded"
    problems: ClassVar[tuple[str, ...]] = ("ordinal",)

    slopes: Floats  # [M]
    means: Floats  # [M]
    cuts: Floats  # [N - 1] rising
    scaling: Scaling
    unordered: Formula | None = None
    unordered_share: float = 0.0

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        used = np.flatnonzero(self.slopes)
        own = scores.select(used)
        deviations = opinions_of(own, self.scaling.select(used)) - self.means[used]
        latent = (with_consensus(deviations, own.usable) @ self.slopes[used])[:, None]
        lower, upper = self._bounds()
        found = sigmoid(latent - lower) * sigmoid(upper - latent) * self._widths()
        if self.unordered is not None:
            found += self.unordered_share * (self.unordered.apply(scores)[1] - found)
        return found, found

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        each = given.as_probabilities(self.scaling)
        share = (each * positions_of(each)).reduce("sum", CLASSES) / len(self.cuts)
        deviations = log_odds_of(share.named("share"), _FLOOR) - given.by_model(self.means, "means")
        if given.usable is not None:
            counted = (given.usable * given.by_model(1.0 * (self.slopes != 0), "is_used")).named(
                "counted"
            )
            count = maximum(counted.reduce("sum", MODELS).named("count"), 1)
            consensus = ((deviations * counted).reduce("sum", MODELS) / count).named("consensus")
            deviations = where(counted >= 1, deviations, consensus)
        latent, (lower, upper) = (
            given.weigh(deviations, self.slopes).named("latent"),
            self._bounds(),
        )
        found = sigmoid_of(latent - constant(lower, "lower")) * sigmoid_of(
            constant(upper, "upper") - latent
        )
        found = found * constant((1 - self.unordered_share) * self._widths(), "widths")
        if self.unordered is not None:
            found = found + self.unordered.graph(given)[1] * self.unordered_share
        return found, found

    def _bounds(self) -> tuple[Floats, Floats]:
        """[N] each class's cut below and above. The outermost stand for infinity."""
        return np.append(-1e9, self.cuts), np.append(self.cuts, 1e9)

    def _widths(self) -> Floats:
        """`sigmoid(a) − sigmoid(b)` is `sigmoid(a) · sigmoid(−b)` times this, and never cancels."""
        lower, upper = self._bounds()
        return -np.expm1(lower - upper)

    def used(self) -> Mask:
        return np.asarray((self.slopes != 0) | (self.unordered.used() if self.unordered else False))

    def consulted(self) -> Mask:
        return self.used() | self.unordered.consulted() if self.unordered else self.used()

    def influence(self, data: Dataset) -> Floats:
        own: Floats = (
            (1 - self.unordered_share) * normalise(np.abs(self.slopes)) * (self.slopes != 0)
        )
        if self.unordered is None:
            return own
        return own + self.unordered_share * normalise(self.unordered.influence(data)) * self.used()

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            slopes=spread_out(self.slopes, columns, n_models),
            means=spread_out(self.means, columns, n_models),
            scaling=self.scaling.widen(columns, n_models),
            unordered=self.unordered and self.unordered.widen(columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        document: dict[str, Any] = {
            name: getattr(self, name).tolist() for name in ("slopes", "means", "cuts")
        }
        if self.unordered is not None:
            about = {"share": float(self.unordered_share), "kind": self.unordered.kind}
            document["unordered"] = about | self.unordered.to_dict()
        return document | self.scaling.to_dict()

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        cuts, slopes = (
            read_bounded(fields, "cuts", (target.width - 1,)),
            read_bounded(fields, "slopes", (n_models,)),
        )
        if (np.diff(cuts) <= 0).any() or np.abs(cuts).max() > 1e6:
            fields.refuse("cuts", "Give rising numbers between -1e6 and 1e6.")
        if not slopes.any():
            fields.refuse("slopes", "Give at least one that is not zero.")
        means = read_bounded(fields, "means", (n_models,))
        found = cls(slopes, means, cuts, Scaling.from_fields(fields, n_models, target.width))
        if "unordered" not in fields:
            return found
        inner = fields.nested("unordered")
        inner.require("kind", "share")
        kinds = {kind.kind: kind for kind in FORMULAS if "classification" in kind.problems}
        return replace(
            found,
            unordered=kinds[inner.choice("kind", kinds, "")].from_fields(inner, n_models, target),
            unordered_share=inner.number("share", 0.0, above=0, maximum=1),
        )
