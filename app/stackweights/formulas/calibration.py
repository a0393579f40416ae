"""The last step of a linear or rule formula: `softmax(scale · z + offsets)`."""

from dataclasses import dataclass
from typing import Any

from stackweights.core.dataset import Floats
from stackweights.core.fields import Fields
from stackweights.core.probabilities import softmax
from stackweights.formulas.graph import Node, constant
from stackweights.formulas.graph_scores import softmax_of


@dataclass(frozen=True, eq=False)
class Calibration:
    scale: float
    offsets: Floats  # [N]

    def apply(self, logits: Floats) -> Floats:
        """[n, N] probabilities."""
        return softmax(self.scale * logits + self.offsets)

    def to_dict(self) -> dict[str, Any]:
        return {"scale": float(self.scale), "offsets": self.offsets.tolist()}

    @classmethod
    def from_fields(cls, fields: Fields, n_classes: int) -> "Calibration":
        fields.require("scale")
        return cls(fields.number("scale", 1.0), fields.array("offsets", (n_classes,)))


def write_calibration(calibration: Calibration | None) -> dict[str, Any]:
    return {"calibration": calibration.to_dict()} if calibration else {}


def read_calibration(fields: Fields, n_classes: int) -> Calibration | None:
    if "calibration" not in fields:
        return None
    return Calibration.from_fields(fields.nested("calibration"), n_classes)


def calibrated(logits: Node, calibration: Calibration | None) -> Node:
    if calibration is None:
        return softmax_of(logits)
    return softmax_of(logits * calibration.scale + constant(calibration.offsets, "offsets"))
