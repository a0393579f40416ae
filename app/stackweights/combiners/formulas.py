"""The formulas of the kinds `linear` and `rule`. A released kind's arithmetic never changes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from stackweights.combiners.calibration import Calibration
from stackweights.fields import Fields
from stackweights.profiles.data import Floats, Indices, Mask, Profiles, row_blocks
from stackweights.profiles.probabilities import normalise, softmax, to_probabilities
from stackweights.profiles.scaling import Scaling

RULES = ("mean", "product", "max", "min", "median", "vote")
# Keeps one model's zero from vetoing a class in the product rule.
PRODUCT_FLOOR = 1e-12
# Added to a rule's class shares before the logarithm that calibration takes.
CALIBRATION_FLOOR = 1e-3


class Formula(Protocol):
    """One `kind` of combiner: arithmetic from `M` models' scores to `N` classes."""

    kind: ClassVar[str]

    def apply(self, scores: Floats, score_types: Sequence[str]) -> tuple[Floats, Floats]:
        """[n, N] class scores and [n, N] probabilities. Unused models' scores may be zeros."""

    def used(self) -> Mask:
        """[M] the models that affect the output."""

    def influence(self, data: Profiles) -> Floats:
        """[M] absolute weight on a common scale of scores; exactly 0 for unused models."""

    def widen(self, columns: Indices, n_models: int) -> Self:
        """The same formula among `n_models` models, of which its own are at `columns`."""

    def to_dict(self) -> dict[str, Any]:
        """The kind's fields in the combiner's document."""

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        """Read and check what `to_dict` wrote."""


def apply_in_blocks(
    formula: Formula, scores: Floats, score_types: Sequence[str]
) -> tuple[Floats, Floats]:
    """`formula.apply`, with temporaries of bounded size."""
    class_scores, probabilities = np.empty((2, len(scores), scores.shape[2]))
    for rows in row_blocks(scores):
        class_scores[rows], probabilities[rows] = formula.apply(scores[rows], score_types)
    return class_scores, probabilities


def spread_out(values: Floats, columns: Indices, n_models: int, fill: float = 0.0) -> Floats:
    """Place `values`, whose first axis is models, at `columns` among `n_models`."""
    wide = np.full((n_models, *values.shape[1:]), fill)
    wide[columns] = values
    return wide


@dataclass(frozen=True, eq=False)
class LinearFormula:
    """Class scores linear in the scores as given; probabilities are their calibrated softmax."""

    kind: ClassVar[str] = "linear"

    weights: Floats  # [M], [M, N] or [N, M, N]
    calibration: Calibration | None = None

    def class_scores(self, scores: Floats) -> Floats:
        """[n, N]"""
        if self.weights.ndim == 3:
            flat = self.weights.reshape(len(self.weights), -1)
            return np.asarray(scores.reshape(len(scores), flat.shape[1]) @ flat.T)
        if self.weights.ndim == 2:
            return np.asarray(np.einsum("njk,jk->nk", scores, self.weights))
        return np.asarray(self.weights @ scores)

    def apply(self, scores: Floats, score_types: Sequence[str]) -> tuple[Floats, Floats]:
        class_scores = self.class_scores(scores)
        to_shares = self.calibration.apply if self.calibration else softmax
        return class_scores, to_shares(class_scores)

    def used(self) -> Mask:
        return self._absolute_weights() > 0

    def influence(self, data: Profiles) -> Floats:
        # Probabilities share a scale. Percentages are 100 times it, and margins are measured by
        # the typical range of a row, which is at most 1 for probabilities.
        scales = np.array([100.0 if kind == "percent" else 1.0 for kind in data.score_types])
        for j, kind in enumerate(data.score_types):
            if kind == "margin":
                scales[j] = data.weights @ np.ptp(data.scores[:, j], axis=1) or 1.0
        return np.asarray(self._absolute_weights() * scales)

    def _by_model(self) -> Floats:
        return self.weights.swapaxes(0, 1) if self.weights.ndim == 3 else self.weights

    def _absolute_weights(self) -> Floats:
        by_model = self._by_model()
        return np.asarray(np.abs(by_model).reshape(len(by_model), -1).sum(axis=1))

    def widen(self, columns: Indices, n_models: int) -> Self:
        wide = spread_out(self._by_model(), columns, n_models)
        return replace(self, weights=wide.swapaxes(0, 1).copy() if wide.ndim == 3 else wide)

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), **_write_calibration(self.calibration)}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        shapes = (n_models,), (n_models, n_classes), (n_classes, n_models, n_classes)
        return cls(fields.array("weights", *shapes), _read_calibration(fields, n_classes))


@dataclass(frozen=True, eq=False)
class RuleFormula:
    """A rule over the models' probabilities, normalised to class shares.

    Only `mean` and `vote` use the size of a weight; the others use every model whose weight is
    not zero. With a calibration, probabilities are that of `log(share + CALIBRATION_FLOOR)`.
    """

    kind: ClassVar[str] = "rule"

    rule: str
    weights: Floats  # [M] not negative
    scaling: Scaling
    calibration: Calibration | None = None

    def class_scores(self, scores: Floats, score_types: Sequence[str]) -> Floats:
        """[n, N] shares that sum to 1."""
        used = np.flatnonzero(self.weights)
        types = [score_types[j] for j in used.tolist()]
        own = scores if len(used) == len(self.weights) else scores[:, used]
        if self.rule == "vote":
            # Counting whole votes first keeps ties exact.
            votes = own.argmax(axis=2)[:, :, None] == np.arange(scores.shape[2])
            return normalise((votes * self.weights[used, None]).sum(axis=1))
        each = to_probabilities(own, types, self.scaling.select(used))
        if self.rule == "mean":
            return normalise(self.weights[used] @ each)
        if self.rule == "product":
            return softmax(np.log(each + PRODUCT_FLOOR).sum(axis=1))
        return normalise(getattr(np, self.rule)(each, axis=1))

    def apply(self, scores: Floats, score_types: Sequence[str]) -> tuple[Floats, Floats]:
        shares = self.class_scores(scores, score_types)
        if self.calibration is None:
            return shares, shares
        return shares, self.calibration.apply(np.log(shares + CALIBRATION_FLOOR))

    def used(self) -> Mask:
        return self.weights > 0

    def influence(self, data: Profiles) -> Floats:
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
            **_write_calibration(self.calibration),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("rule")
        weights = fields.array("weights", (n_models,))
        if (weights < 0).any():
            fields.refuse("weights", "A rule's weights cannot be negative.")
        return cls(
            fields.choice("rule", RULES, "mean"),
            weights,
            Scaling.from_fields(fields, n_models, n_classes),
            _read_calibration(fields, n_classes),
        )


def _write_calibration(calibration: Calibration | None) -> dict[str, Any]:
    return {"calibration": calibration.to_dict()} if calibration else {}


def _read_calibration(fields: Fields, n_classes: int) -> Calibration | None:
    if "calibration" not in fields:
        return None
    return Calibration.from_fields(fields.nested("calibration"), n_classes)
