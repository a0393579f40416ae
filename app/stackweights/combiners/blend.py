"""The formula of the kind `blend`: a weighted mean of calibrated pools of the models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.combiners.formulas import spread_out
from stackweights.fields import Fields
from stackweights.profiles.data import Floats, Indices, Mask, Profiles
from stackweights.profiles.probabilities import normalise, softmax, to_probabilities

POOLS = ("log", "linear")


@dataclass(frozen=True, eq=False)
class Component:
    """`softmax(power · pooled + offsets)`, where `pooled[k]` is, by `pool`:

    log:    `Σ_j weights[j, k] · log(floor + p[j, k])`
    linear: `log(floor + Σ_j weights[j, k] · p[j, k])`
    """

    pool: str
    share: float
    weights: Floats  # [M, N]
    floor: float
    power: float
    offsets: Floats  # [N]

    def apply(self, probabilities: Floats) -> Floats:
        """[n, N] from [n, M, N]."""
        if self.pool == "log":
            pooled = np.einsum("njk,jk->nk", np.log(self.floor + probabilities), self.weights)
        else:
            pooled = np.log(self.floor + np.einsum("njk,jk->nk", probabilities, self.weights))
        return softmax(self.power * pooled + self.offsets)

    def to_dict(self) -> dict[str, Any]:
        return {
            "pool": self.pool,
            "share": float(self.share),
            "weights": self.weights.tolist(),
            "floor": float(self.floor),
            "power": float(self.power),
            "offsets": self.offsets.tolist(),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("pool", "share", "floor", "power")
        return cls(
            fields.choice("pool", POOLS, "log"),
            fields.number("share", 1.0, above=0, maximum=1),
            fields.array("weights", (n_models, n_classes)),
            fields.number("floor", 1.0, above=0, maximum=1),
            fields.number("power", 1.0, minimum=0),
            fields.array("offsets", (n_classes,)),
        )


@dataclass(frozen=True, eq=False)
class BlendFormula:
    """Class scores and probabilities are both `Σ_c share_c · component_c(p)`."""

    kind: ClassVar[str] = "blend"

    components: tuple[Component, ...]
    margin_scales: Floats  # [M]

    def apply(self, scores: Floats, score_types: Sequence[str]) -> tuple[Floats, Floats]:
        each = to_probabilities(scores, score_types, self.margin_scales)
        blended = np.sum([part.share * part.apply(each) for part in self.components], axis=0)
        return blended, blended

    def used(self) -> Mask:
        return np.asarray(np.any([part.weights for part in self.components], axis=(0, 2)))

    def influence(self, data: Profiles) -> Floats:
        each = [c.share * normalise(np.abs(c.weights).sum(axis=1)) for c in self.components]
        return np.asarray(np.sum(each, axis=0) * self.used())

    def widen(self, columns: Indices, n_models: int) -> Self:
        return replace(
            self,
            components=tuple(
                replace(part, weights=spread_out(part.weights, columns, n_models))
                for part in self.components
            ),
            margin_scales=spread_out(self.margin_scales, columns, n_models, fill=1.0),
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "components": [part.to_dict() for part in self.components],
            "margin_scales": self.margin_scales.tolist(),
        }

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        fields.require("components")
        records = fields.records("components")
        components = tuple(Component.from_fields(part, n_models, n_classes) for part in records)
        if abs(sum(part.share for part in components) - 1) > 1e-9:
            fields.refuse("components", "Give components whose shares sum to 1.")
        return cls(components, fields.array("margin_scales", (n_models,)))
