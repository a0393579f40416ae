"""The rules that turn a formula's output into labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.fields import Fields
from stackweights.core.probabilities import class_max
from stackweights.core.registry import Registry
from stackweights.core.target import Target
from stackweights.formulas.graph import CLASSES, Node, constant, where
from stackweights.formulas.graph_scores import positions_of

# Votes and trees tie often, and each runtime rounds a sum its own way. Closer than this is a tie.
TIE_TOLERANCE = 1e-10

DECISIONS = Registry[type["Decision"]]("stackweights.formulas")


@DECISIONS.add
@dataclass(frozen=True, eq=False)
class Decision:
    """The highest score wins. The other rules override this."""

    rule: ClassVar[str] = "highest_score"

    def decide(self, ranked: Floats, values: Floats, target: Target) -> NDArray[Any]:
        """Labels as a `Dataset` has them, from a formula's two outputs."""
        return first_highest(ranked)

    def graph(self, ranked: Node, values: Node, target: Target) -> Node:
        """`decide` for the exports."""
        return first_highest_of(ranked)

    def describe(self, target: Target) -> str:
        return "the class with the highest score"

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule}

    @classmethod
    def from_fields(cls, fields: Fields, target: Target) -> Self:
        return cls()


@DECISIONS.add
@dataclass(frozen=True, eq=False)
class Threshold(Decision):
    """The positive one of two classes when its probability is at least this."""

    rule: ClassVar[str] = "threshold"

    threshold: float

    def decide(self, ranked: Floats, values: Floats, target: Target) -> Indices:
        reached = values[:, target.positive] >= self.threshold - TIE_TOLERANCE
        return np.where(reached, target.positive, 1 - target.positive)

    def graph(self, ranked: Node, values: Node, target: Target) -> Node:
        positive = target.positive
        chance = (values * constant(np.eye(2)[positive], "positive")).reduce("sum", CLASSES)
        return where(chance >= self.threshold - TIE_TOLERANCE, positive, 1 - positive)

    def describe(self, target: Target) -> str:
        positive = target.classes[target.positive]
        return f"{positive} when its probability is at least {self.threshold:.4g}"

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, "threshold": float(self.threshold)}

    @classmethod
    def from_fields(cls, fields: Fields, target: Target) -> Self:
        fields.require("threshold")
        if target.width != 2:
            fields.refuse("rule", f"A threshold needs two classes, not {target.width}.")
        return cls(fields.number("threshold", 0.5))


@DECISIONS.add
@dataclass(frozen=True, eq=False)
class Offsets(Decision):
    """The class with the highest `probability · exp(offset)`."""

    rule: ClassVar[str] = "offsets"

    offsets: Floats  # [N]

    def decide(self, ranked: Floats, values: Floats, target: Target) -> Indices:
        return first_highest(values * np.exp(self.offsets))

    def graph(self, ranked: Node, values: Node, target: Target) -> Node:
        factors = constant(np.exp(self.offsets), "factors")
        return first_highest_of((values * factors).named("ranked"))

    def describe(self, target: Target) -> str:
        return "the most probable class, after an offset for each class"

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, "offsets": self.offsets.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, target: Target) -> Self:
        return cls(fields.array("offsets", (target.width,)))


def read_decision(fields: Fields, target: Target) -> Decision:
    rules = {kind.rule: kind for kind in DECISIONS}
    return rules[fields.choice("rule", rules, Decision.rule)].from_fields(fields, target)


def first_highest(ranked: Floats) -> Indices:
    """[n] positions. Ties go to the first class."""
    return np.asarray((ranked >= class_max(ranked) - TIE_TOLERANCE).argmax(axis=1), np.intp)


def first_highest_of(ranked: Node) -> Node:
    cutoff = (ranked.reduce("max", CLASSES) - TIE_TOLERANCE).named("cutoff")
    last = ranked.shape[1] - 1
    return where(ranked >= cutoff, positions_of(ranked), last).reduce("min", CLASSES)
