"""The rule that turns a combiner's output into a label."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.fields import Fields
from stackweights.core.probabilities import class_max

# Votes and trees tie often, and each runtime rounds a sum its own way. Closer than this is a tie.
TIE_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Decision:
    """With neither field, the highest score wins. Ties go to the first class.

    `threshold`: the positive one of two classes when its probability is at least this.
    `offsets`: the class with the highest `probability · exp(offset)`.
    """

    threshold: float | None = None
    offsets: Floats | None = None  # [N]

    @property
    def rule(self) -> str:
        if self.threshold is not None:
            return "threshold"
        return "highest_score" if self.offsets is None else "offsets"

    def decide(self, class_scores: Floats, probabilities: Floats, positive: int) -> Indices:
        """[n] class positions, from a formula's two [n, N] outputs."""
        if self.threshold is not None:
            reached = probabilities[:, positive] >= self.threshold - TIE_TOLERANCE
            return np.where(reached, positive, 1 - positive)
        ranked = class_scores if self.offsets is None else probabilities * np.exp(self.offsets)
        return np.asarray((ranked >= class_max(ranked) - TIE_TOLERANCE).argmax(axis=1), np.intp)

    def to_dict(self) -> dict[str, Any]:
        if self.threshold is not None:
            return {"rule": self.rule, "threshold": float(self.threshold)}
        if self.offsets is not None:
            return {"rule": self.rule, "offsets": self.offsets.tolist()}
        return {"rule": self.rule}

    @classmethod
    def from_fields(cls, fields: Fields, n_classes: int) -> "Decision":
        rule = fields.choice("rule", ("highest_score", "threshold", "offsets"), "highest_score")
        if rule == "threshold":
            fields.require("threshold")
            if n_classes != 2:
                fields.refuse("rule", f"A threshold needs two classes, not {n_classes}.")
            return cls(threshold=fields.number("threshold", None))
        return cls(offsets=fields.array("offsets", (n_classes,))) if rule == "offsets" else cls()
