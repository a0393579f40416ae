"""The decision rule `label_thresholds`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.fields import Fields
from stackweights.core.target import Target
from stackweights.formulas.decision import DECISIONS, TIE_TOLERANCE, Decision
from stackweights.formulas.graph import Node, constant, where


@DECISIONS.add
@dataclass(frozen=True, eq=False)
class LabelThresholds(Decision):
    """Every label whose probability is at least its threshold."""

    rule: ClassVar[str] = "label_thresholds"

    thresholds: Floats  # [L]

    @classmethod
    def even(cls, n_labels: int, threshold: float = 0.5) -> Self:
        return cls(np.full(n_labels, threshold))

    def decide(self, ranked: Floats, values: Floats, target: Target) -> Indices:
        return (values >= self.thresholds - TIE_TOLERANCE).astype(np.intp)

    def graph(self, ranked: Node, values: Node, target: Target) -> Node:
        return where(values >= constant(self.thresholds - TIE_TOLERANCE, "thresholds"), 1, 0)

    def describe(self, target: Target) -> str:
        low, high = self.thresholds.min(), self.thresholds.max()
        bar = f"{low:.4g}" if low == high else f"its threshold, from {low:.4g} to {high:.4g}"
        return f"every label whose probability is at least {bar}"

    def to_dict(self) -> dict[str, Any]:
        return {"rule": self.rule, "thresholds": self.thresholds.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, target: Target) -> Self:
        return cls(fields.array("thresholds", (target.width,)))
