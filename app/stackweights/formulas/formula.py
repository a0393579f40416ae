"""What every kind of formula offers. A released kind's arithmetic never changes."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from stackweights.core.dataset import (
    BLOCK_CELLS,
    Dataset,
    Floats,
    Indices,
    Mask,
    Scores,
    row_blocks,
)
from stackweights.core.fields import Fields
from stackweights.core.registry import Registry
from stackweights.core.target import Target
from stackweights.formulas.graph import Node
from stackweights.formulas.graph_scores import GivenScores


class Formula(ABC):
    """One `kind` of combiner: arithmetic from `M` models' scores to a prediction."""

    kind: ClassVar[str]
    problems: ClassVar[tuple[str, ...]] = ("classification", "ordinal")

    @property
    def leaves_gaps_out(self) -> bool:
        """Whether it is sound without a model, and so needs no estimate of one that is down."""
        return False

    @abstractmethod
    def apply(self, scores: Scores) -> tuple[Floats, Floats]:
        """What the decision rule ranks, and the [n, width] values: often the same array.

        Unused models' scores may be zeros.
        """

    @abstractmethod
    def graph(self, given: GivenScores) -> tuple[Node, Node]:
        """`apply` for the exports."""

    @abstractmethod
    def used(self) -> Mask:
        """[M] the models that affect the output."""

    def consulted(self) -> Mask:
        """[M] those, and any that its own arithmetic lets stand in for them."""
        return self.used()

    @abstractmethod
    def influence(self, data: Dataset) -> Floats:
        """[M] absolute weight on a common scale of scores; exactly 0 for unused models."""

    @abstractmethod
    def widen(self, columns: Indices, n_models: int) -> Self:
        """The same formula among `n_models` models, of which its own are at `columns`."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The kind's fields in the combiner's document. `weights`, if any, are shown to users."""

    @classmethod
    @abstractmethod
    def from_fields(cls, fields: Fields, n_models: int, target: Target) -> Self:
        """Read and check what `to_dict` wrote."""


FORMULAS = Registry[type[Formula]]("stackweights.formulas")


def apply_in_blocks(formula: Formula, scores: Scores) -> tuple[Floats, Floats]:
    """`formula.apply`, with temporaries of bounded size."""
    if scores.values.size <= BLOCK_CELLS:
        return formula.apply(scores)
    first, second = formula.apply(scores.take(slice(1)))
    values = np.empty((len(scores), second.shape[1]))
    ranked = values if first is second else np.empty((len(scores), first.shape[1]))
    for rows in row_blocks(scores.values):
        ranked[rows], values[rows] = formula.apply(scores.take(rows))
    return ranked, values


def spread_out(values: Floats, columns: Indices, n_models: int, fill: float = 0.0) -> Floats:
    """Place `values`, whose first axis is models, at `columns` among `n_models`."""
    wide = np.full((n_models, *values.shape[1:]), fill)
    wide[columns] = values
    return wide
