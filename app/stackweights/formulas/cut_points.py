"""The decision rule `cut_points`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.fields import Fields
from stackweights.core.scaling import read_bounded
from stackweights.core.target import Target
from stackweights.formulas.decision import DECISIONS, TIE_TOLERANCE, Decision
from stackweights.formulas.graph import CLASSES, Node, constant, where
from stackweights.formulas.graph_scores import positions_of


def expected_positions(probabilities: Floats) -> Floats:
    """The mean position among the classes, counted from 0, over the last axis."""
    return probabilities @ np.arange(probabilities.shape[-1], dtype=np.float64)


@DECISIONS.add
@dataclass(frozen=True, eq=False)
class CutPoints(Decision):
    """The class whose position is the number of cuts that the expected position reaches."""

    rule: ClassVar[str] = "cut_points"

    cuts: Floats  # [N - 1] not falling

    def decide(self, ranked: Floats, values: Floats, target: Target) -> Indices:
        return np.searchsorted(self.cuts - TIE_TOLERANCE, expected_positions(values), side="right")

    def graph(self, ranked: Node, values: Node, target: Target) -> Node:
        expected = (values * positions_of(values)).reduce("sum", CLASSES).named("expected")
        is_reached = expected >= constant(self.cuts - TIE_TOLERANCE, "cuts")
        return where(is_reached, 1, 0).reduce("sum", CLASSES)

    def describe(self, target: Target) -> str:
        cuts = ", ".join(f"{cut:.3g}" for cut in self.cuts)
        return f"the expected position among the classes, from 0, cut at {cuts}"

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, "cuts": self.cuts.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, target: Target) -> Self:
        cuts = read_bounded(fields, "cuts", (target.width - 1,))
        if (np.diff(cuts) < 0).any():
            fields.refuse("cuts", "Give them from the lowest to the highest.")
        return cls(cuts)
