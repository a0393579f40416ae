"""The numbers that put each model's scores on the scale of probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.fields import Fields

# No fit comes near this. Below it, no sum in a formula can overflow.
LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Scaling:
    """What `to_probabilities` applies."""

    margin_scales: Floats  # [M]; 1 for other score types
    offsets: Floats  # [M, N] in log odds; zeros for a model that is taken as it is

    @classmethod
    def neutral(cls, n_models: int, n_classes: int) -> Self:
        return cls(np.ones(n_models), np.zeros((n_models, n_classes)))

    def __len__(self) -> int:
        return len(self.margin_scales)

    @property
    def factors(self) -> Floats:
        """[M, N] the offsets as factors on probabilities, the largest of each model being 1."""
        return np.asarray(np.exp(self.offsets - self.offsets.max(axis=1, keepdims=True)))

    def select(self, columns: Sequence[int] | Indices) -> Self:
        chosen = np.asarray(columns, dtype=np.intp)
        return type(self)(self.margin_scales[chosen], self.offsets[chosen])

    def widen(self, columns: Indices, n_models: int) -> Self:
        wide = self.neutral(n_models, self.offsets.shape[1])
        wide.margin_scales[columns], wide.offsets[columns] = self.margin_scales, self.offsets
        return wide

    def to_dict(self) -> dict[str, Any]:
        offsets = {"score_offsets": self.offsets.tolist()} if self.offsets.any() else {}
        return {"margin_scales": self.margin_scales.tolist(), **offsets}

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        offsets = np.zeros((n_models, n_classes))
        if "score_offsets" in fields:
            offsets = read_bounded(fields, "score_offsets", offsets.shape)
        return cls(read_bounded(fields, "margin_scales", (n_models,)), offsets)


def read_bounded(fields: Fields, name: str, *shapes: tuple[int, ...]) -> Floats:
    values = fields.array(name, *shapes)
    if np.abs(values).max() > LARGEST:
        fields.refuse(name, f"Give numbers between -{LARGEST:g} and {LARGEST:g}.")
    return values
