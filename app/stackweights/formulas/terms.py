"""The terms whose sum is the logits of one component of a blend."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import class_max, class_sum, softmax, weighted_sum
from stackweights.core.scaling import LARGEST, read_bounded
from stackweights.formulas.formula import spread_out
from stackweights.formulas.graph import SAFE_EXPONENT
from stackweights.formulas.linear import LinearFormula


def cast_votes(probabilities: Floats, present: Mask | None) -> Floats:
    """[n, M, N] each model's vote for its highest class. Ties share it, and a gap has none."""
    votes = (probabilities >= class_max(probabilities)).astype(np.float64)
    votes *= (1 if present is None else present[:, :, None]) / class_sum(votes)
    return votes


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """`power · log(floor + Σ_j weights[j] · q[j, k])`.

    `q[j]` is `(floor + p[j]) ^ exponents[j]`, normalised. A gap that holds no estimate is left out
    of the sum.
    """

    weights: Floats  # [M] not negative
    exponents: Floats  # [M]
    floor: float
    power: float

    @cached_property
    def pool_key(self) -> tuple[bytes, bytes, float]:
        """Equal for terms that differ only in their power."""
        return self.weights.tobytes(), self.exponents.tobytes(), self.floor

    @cached_property
    def is_plain(self) -> bool:
        return bool((self.exponents == 1).all())

    @cached_property
    def may_overflow(self) -> bool:
        reach = np.abs(self.exponents).max() * max(-np.log(self.floor), np.log1p(self.floor))
        return bool(reach > SAFE_EXPONENT)

    def log_of_pool(self, probabilities: Floats, usable: Mask | None) -> Floats:
        """[n, N] the term without its power."""
        each = probabilities + self.floor
        if not self.is_plain:
            np.log(each, out=each)
            each *= self.exponents[:, None]
            each = softmax(each) if self.may_overflow else np.exp(each, out=each)
        each /= class_sum(each)
        if usable is not None:
            each *= usable[:, :, None]
        return np.log(self.floor + weighted_sum(self.weights, each))

    def used(self) -> Mask:
        return np.asarray(self.power * self.weights != 0)

    def class_weights(self, n_classes: int) -> Floats:
        return np.outer(self.power * self.weights, np.ones(n_classes))

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            weights=spread_out(self.weights, columns, n_models),
            exponents=spread_out(self.exponents, columns, n_models, fill=1.0),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "weights": self.weights.tolist(),
            "exponents": self.exponents.tolist(),
            "floor": float(self.floor),
            "power": float(self.power),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("floor", "power")
        weights = read_bounded(fields, "weights", (n_models,))
        if (weights < 0).any():
            fields.refuse("weights", "A linear pool's weights cannot be negative.")
        return cls(
            weights,
            read_bounded(fields, "exponents", (n_models,)),
            fields.number("floor", 1.0, above=0, maximum=1),
            fields.number("power", 1.0, minimum=-LARGEST, maximum=LARGEST),
        )


@dataclass(frozen=True, eq=False)
class LogTerm:
    """A linear combiner of type 2 or 3 on `log(floor + p)`."""

    weights: Floats  # [M, N] or [N, M, N]
    floor: float

    def apply(self, probabilities: Floats, scores: Scores) -> Floats:
        return LinearFormula(self.weights).class_scores(np.log(self.floor + probabilities))

    def used(self) -> Mask:
        return LinearFormula(self.weights).used()

    def class_weights(self, n_classes: int) -> Floats:
        return _lifts(self.weights, n_classes)

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(self, weights=LinearFormula(self.weights).widen(columns, n_models).weights)

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "floor": float(self.floor)}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("floor")
        shapes = (n_models, n_classes), (n_classes, n_models, n_classes)
        weights = read_bounded(fields, "weights", *shapes)
        return cls(weights, fields.number("floor", 1.0, above=0, maximum=1))


@dataclass(frozen=True, eq=False)
class VoteTerm:
    """A linear combiner of type 1 or 3 on `cast_votes(p)`."""

    weights: Floats  # [M] or [N, M, N]

    def apply(self, probabilities: Floats, scores: Scores) -> Floats:
        return LinearFormula(self.weights).class_scores(cast_votes(probabilities, scores.present))

    def used(self) -> Mask:
        return LinearFormula(self.weights).used()

    def class_weights(self, n_classes: int) -> Floats:
        return _lifts(self.weights, n_classes)

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(self, weights=LinearFormula(self.weights).widen(columns, n_models).weights)

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        return cls(read_bounded(fields, "weights", (n_models,), (n_classes, n_models, n_classes)))


@dataclass(frozen=True, eq=False)
class AbsenceTerm:
    """The sum of the weights of the models that gave no score."""

    weights: Floats  # [M, N]

    def apply(self, probabilities: Floats, scores: Scores) -> Floats:
        if scores.present is None:
            return np.zeros((len(probabilities), self.weights.shape[1]))
        return np.asarray(~scores.present @ self.weights)

    def used(self) -> Mask:
        return np.asarray(self.weights.any(axis=1))

    def class_weights(self, n_classes: int) -> Floats:
        return np.asarray(self.weights.mean(axis=1, keepdims=True) - self.weights)

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(self, weights=spread_out(self.weights, columns, n_models))

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        return cls(read_bounded(fields, "weights", (n_models, n_classes)))


Term = LinearTerm | LogTerm | VoteTerm | AbsenceTerm


def _lifts(weights: Floats, n_classes: int) -> Floats:
    """[M, N] how far a model's score for a class lifts that class above the others."""
    if weights.ndim < 3:
        return np.asarray(weights.reshape(len(weights), -1) * np.ones(n_classes))
    own = np.einsum("kjk->jk", weights)
    return np.asarray(own - (weights.sum(axis=0) - own) / (n_classes - 1))
