"""What every kind of formula offers. A released kind's arithmetic never changes."""

from collections.abc import Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, row_blocks
from stackweights.core.fields import Fields


class Formula(Protocol):
    """One `kind` of combiner: arithmetic from `M` models' scores to `N` classes."""

    kind: ClassVar[str]

    def apply(self, scores: Floats, score_types: Sequence[str]) -> tuple[Floats, Floats]:
        """[n, N] class scores and [n, N] probabilities. Unused models' scores may be zeros."""

    def used(self) -> Mask:
        """[M] the models that affect the output."""

    def influence(self, data: Dataset) -> Floats:
        """[M] absolute weight on a common scale of scores; exactly 0 for unused models."""

    def widen(self, columns: Indices, n_models: int) -> Self:
        """The same formula among `n_models` models, of which its own are at `columns`."""

    def to_dict(self) -> dict[str, Any]:
        """The kind's fields in the combiner's document."""

    @classmethod
    def from_fields(cls, fields: Fields, n_models: int, n_classes: int) -> Self:
        """Read and check what `to_dict` wrote."""


def apply_in_blocks(
    formula: Formula, scores: Floats, score_types: Sequence[str]
) -> tuple[Floats, Floats]:
    """`formula.apply`, with temporaries of bounded size."""
    class_scores, probabilities = np.empty((2, len(scores), scores.shape[2]))
    for rows in row_blocks(scores):
        class_scores[rows], probabilities[rows] = formula.apply(scores[rows], score_types)
    return class_scores, probabilities


def spread_out(values: Floats, columns: Indices, n_models: int, fill: float = 0.0) -> Floats:
    """Place `values`, whose first axis is models, at `columns` among `n_models`."""
    wide = np.full((n_models, *values.shape[1:]), fill)
    wide[columns] = values
    return wide
