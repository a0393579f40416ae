"""The formula of the kind `blend`: a weighted mean of calibrated pools of the models."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, Scores
from stackweights.core.fields import Fields
from stackweights.core.probabilities import softmax, to_probabilities
from stackweights.core.scaling import LARGEST, Scaling, read_bounded
from stackweights.core.target import Target
from stackweights.formulas.formula import FORMULAS, Formula, spread_out
from stackweights.formulas.graph import (
    SAFE_EXPONENT,
    Node,
    constant,
    log,
)
from stackweights.formulas.graph_scores import (
    GivenScores,
    softmax_of,
)
from stackweights.formulas.linear import LinearFormula


def sharpen(probabilities: Floats, exponents: Floats, floor: float) -> Floats:
    """[n, M, N] each model's probabilities raised to its exponent, and normalised again."""
    return softmax(exponents[:, None] * np.log(floor + probabilities))


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """`power · log(floor + Σ_j weights[j] · q[j, k])`, where `q` is `sharpen(p)`."""

    weights: Floats  # [M] not negative
    exponents: Floats  # [M]
    floor: float
    power: float

    def apply(self, probabilities: Floats) -> Floats:
        used = np.flatnonzero(self.weights)
        sharpened = sharpen(probabilities.take(used, axis=1), self.exponents[used], self.floor)
        return np.asarray(self.power * np.log(self.floor + self.weights[used] @ sharpened))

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
    def from_fields(cls, fields: Fields, n_models: int) -> Self:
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

    def apply(self, probabilities: Floats) -> Floats:
        return LinearFormula(self.weights).class_scores(np.log(self.floor + probabilities))

    def used(self) -> Mask:
        return LinearFormula(self.weights).used()

    def class_weights(self, n_classes: int) -> Floats:
        if self.weights.ndim == 2:
            return self.weights
        own = np.einsum("kjk->jk", self.weights)
        return np.asarray(own - (self.weights.sum(axis=0) - own) / (n_classes - 1))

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
class Component:
    """The softmax of the offsets plus whichever terms it has."""

    share: float
    offsets: Floats  # [N]
    linear_pool: LinearTerm | None = None
    log_pool: LogTerm | None = None

    @property
    def terms(self) -> dict[str, LinearTerm | LogTerm]:
        named = {"linear_pool": self.linear_pool, "log_pool": self.log_pool}
        return {name: term for name, term in named.items() if term is not None}

    def apply(self, probabilities: Floats) -> Floats:
        """[n, N] from [n, M, N]."""
        logits = np.tile(self.offsets, (len(probabilities), 1))
        for term in self.terms.values():
            logits += term.apply(probabilities)
        return softmax(logits)

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            linear_pool=self.linear_pool and self.linear_pool.widen(columns, n_models),
            log_pool=self.log_pool and self.log_pool.widen(columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        terms = {name: term.to_dict() for name, term in self.terms.items()}
        return {"share": float(self.share), "offsets": self.offsets.tolist(), **terms}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("share")
        linear = fields.nested("linear_pool", ("weights", "exponents", "floor", "power"))
        log = fields.nested("log_pool", ("weights", "floor"))
        return cls(
            fields.number("share", 1.0, above=0, maximum=1),
            read_bounded(fields, "offsets", (n_classes,)),
            LinearTerm.from_fields(linear, n_models) if "linear_pool" in fields else None,
            LogTerm.from_fields(log, n_models, n_classes) if "log_pool" in fields else None,
        )


@FORMULAS.add
@dataclass(frozen=True, eq=False)
class BlendFormula(Formula):
    """Class scores and probabilities are both `Σ_c share_c · component_c(p)`."""

    kind: ClassVar[str] = "blend"

    components: tuple[Component, ...]
    scaling: Scaling

    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        each = to_probabilities(scores.values, scores.types, self.scaling)
        blended = np.sum([part.share * part.apply(each) for part in self.components], axis=0)
        return blended, blended

    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        terms = _BlendTerms(given, given.as_probabilities(self.scaling))
        parts = []
        for component in self.components:
            if component.terms:
                summed = reduce(add, map(terms.write, component.terms.values()))
                parts.append(
                    softmax_of(summed + constant(component.offsets, "offsets")) * component.share
                )
            else:
                parts.append(constant(component.share * softmax(component.offsets), "frequencies"))
        blended = reduce(add, parts)
        return blended, blended

    def used(self) -> Mask:
        used = np.zeros(len(self.scaling), dtype=bool)
        for part in self.components:
            for term in part.terms.values():
                used |= term.used()
        return used

    def class_weights(self) -> Floats:
        """[M, N] how much a model's score for a class lifts that class, over all components."""
        n_classes = len(self.components[0].offsets)
        total = np.zeros((len(self.scaling), n_classes))
        for part in self.components:
            for term in part.terms.values():
                total += part.share * term.class_weights(n_classes)
        return total

    def influence(self, data: Dataset) -> Floats:
        # A used model keeps a trace of influence even if its terms cancel.
        return np.asarray((np.abs(self.class_weights()).mean(axis=1) + 1e-12) * self.used())

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            components=tuple(part.widen(columns, n_models) for part in self.components),
            scaling=self.scaling.widen(columns, n_models),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "components": [part.to_dict() for part in self.components],
            **self.scaling.to_dict(),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        n_classes = target.width
        fields.require("components")
        records = fields.records("components", ("share", "offsets", "linear_pool", "log_pool"))
        components = tuple(Component.from_fields(part, n_models, n_classes) for part in records)
        if abs(sum(part.share for part in components) - 1) > 1e-6:
            fields.refuse("components", "Give components whose shares sum to 1.")
        return cls(components, Scaling.from_fields(fields, n_models, n_classes))


class _BlendTerms:
    """Writes once what components share. In SQL, each sum over classes costs a column a model."""

    def __init__(self, given: GivenScores, each: Node) -> None:
        self._given, self._each = given, each
        self._logs: dict[float, Node] = {}
        self._pools: dict[tuple[bytes, bytes, float], Node] = {}

    def write(self, term: LinearTerm | LogTerm) -> Node:
        if isinstance(term, LogTerm):
            return self._given.weigh(self._log(term.floor), term.weights)
        key = (term.weights.tobytes(), term.exponents.tobytes(), term.floor)
        if key not in self._pools:
            pooled = self._given.weigh(self._sharpen(term), term.weights)
            self._pools[key] = log(pooled + term.floor).named("pool")
        return self._pools[key] * term.power

    def _log(self, floor: float) -> Node:
        return self._logs.setdefault(floor, log(self._each + floor).named("logs"))

    def _sharpen(self, term: LinearTerm) -> Node:
        if (term.exponents == 1).all():
            return (self._each + term.floor) / (1 + term.floor * self._each.shape[1])
        logits = self._log(term.floor) * self._given.by_model(term.exponents, "exponents")
        reach = np.abs(term.exponents).max() * max(-np.log(term.floor), np.log1p(term.floor))
        return softmax_of(logits, shift=reach > SAFE_EXPONENT).named("sharpened")
