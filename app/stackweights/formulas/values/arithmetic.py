"""The steps that the formulas for numbers share."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.core.fields import Fields
from stackweights.formulas.graph import Node, maximum, minimum, sort, where

PROBLEMS = ("regression", "quantile")


def uncrossed(values: Floats) -> Floats:
    """Quantiles in rising order along the last axis, which never raises their pinball loss."""
    is_rising = (values[..., 1:] >= values[..., :-1]).all()
    return values if is_rising else np.sort(values, axis=-1)


def uncrossed_node(values: Node) -> Node:
    return values if values.shape[1] == 1 else sort(values).named("sorted")


def median_of(values: Floats, present: Mask | None) -> Floats:
    """[n, K] over the models of [n, M, K] that are present; 0 where none is."""
    if present is None:
        ordered, count = np.sort(values, axis=1), values.shape[1]
        return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    ordered = np.where(present[:, :, None], values, np.inf)
    ordered.sort(axis=1)
    counts, rows = np.einsum("nj->n", present, dtype=np.intp), np.arange(len(values))
    middle = (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
    return np.where(counts[:, None] > 0, middle, 0.0)


def widened(models: Mask, columns: Indices, n_models: int) -> Mask:
    return np.isin(np.arange(n_models), columns[models])


def weigh(values: Floats, weights: Floats) -> Floats:
    """[n, K] sums over the models of [n, M, K], under [M] or [M, K] weights."""
    if values.shape[2] == 1:
        return values[:, :, 0] @ weights.reshape(-1, 1)
    return np.asarray(
        np.einsum("njk,jk->nk" if weights.ndim == 2 else "njk,j->nk", values, weights)
    )


def clipped(values: Floats, lowest: float | None, highest: float | None = None) -> Floats:
    # numpy 2.0 refuses to clip with no bound at all.
    return np.clip(values, -np.inf if lowest is None else lowest, highest)


@dataclass(frozen=True)
class Finish:
    """The last step of a formula: uncross, and keep in range."""

    lowest: float | None = None
    highest: float | None = None
    cutoff: float | None = None  # anything below it becomes `lowest`

    def apply(self, values: Floats) -> tuple[Floats, Floats]:
        values = clipped(uncrossed(values), self.lowest, self.highest)
        if self.cutoff is not None and self.lowest is not None:
            values[values < self.cutoff] = self.lowest
        return values, values

    def graph(self, values: Node) -> tuple[Node, Node]:
        values = uncrossed_node(values.named("pooled"))
        values = values if self.lowest is None else maximum(values, self.lowest)
        values = values if self.highest is None else minimum(values, self.highest)
        if self.cutoff is not None and self.lowest is not None:
            values = where(values >= self.cutoff, values, self.lowest)
        return values, values

    def to_dict(self) -> dict[str, Any]:
        return {name: bound for name, bound in vars(self).items() if bound is not None}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        lowest = fields.number("lowest", None)
        highest = fields.number("highest", None, minimum=-np.inf if lowest is None else lowest)
        return cls(lowest, highest, fields.number("cutoff", None))
