"""The decision rule `least_cost`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.fields import Fields
from stackweights.core.scaling import read_bounded
from stackweights.core.target import Target
from stackweights.formulas.decision import DECISIONS, Decision, first_highest, first_highest_of
from stackweights.formulas.graph import Node, constant, contract


@DECISIONS.add
@dataclass(frozen=True, eq=False)
class LeastCost(Decision):
    """The class with the least expected cost. Ties go to the first."""

    rule: ClassVar[str] = "least_cost"

    matrix: Floats  # [true, predicted]

    @property
    def _savings(self) -> Floats:
        """At most 1 in size, so that what counts as a tie does not depend on the currency."""
        savings = self.matrix.max(axis=1, keepdims=True) - self.matrix
        return np.asarray(savings / (savings.max() or 1.0))

    def decide(self, ranked: Floats, values: Floats, target: Target) -> Indices:
        return first_highest(values @ self._savings)

    def graph(self, ranked: Node, values: Node, target: Target) -> Node:
        return first_highest_of(contract(values, constant(self._savings, "savings")).named("saved"))

    def describe(self, target: Target) -> str:
        return "the class with the least expected cost"

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, "matrix": self.matrix.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, target: Target) -> Self:
        return cls(read_bounded(fields, "matrix", (target.width, target.width)))
