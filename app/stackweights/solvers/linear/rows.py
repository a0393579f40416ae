"""Chosen rows of the map from free weights to margins."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from stackweights.core.dataset import Floats, Indices


@dataclass(frozen=True, eq=False)
class DenseRows:
    table: Floats  # [rows, d]

    def __post_init__(self) -> None:
        self.table.flags.writeable = False  # as in `PairedRows`

    @cached_property
    def index(self) -> Indices:
        """The rows as the compiled kernels read them."""
        index = np.zeros((len(self.table), 4), dtype=np.intp)
        index[:, 0], index[:, 3] = np.arange(len(index)), -1
        return index

    def apply(self, point: Floats) -> Floats:
        return self.table @ point

    def combine(self, factors: Floats) -> Floats:
        return factors @ self.table

    def take(self, rows: Indices) -> Self:
        return type(self)(self.table.take(rows, axis=0))

    def gram(self, weights: Floats) -> Floats:
        """[d, d] `Xᵀ diag(weights) X`."""
        scaled = self.table * np.sqrt(weights)[:, None]
        return scaled.T @ scaled

    def products(self) -> Floats:
        """[rows, rows] `X Xᵀ`."""
        return self.table @ self.table.T


@dataclass(frozen=True, eq=False)
class PairedRows:
    """Rows of types 2 and 3, which are zero outside the weights of two classes."""

    table: Floats  # [any, L]
    index: Indices  # [rows, 4] as `kernels` describes it
    n_classes: int

    def __post_init__(self) -> None:
        # The scores may come read-only, and Numba would compile anew for a writable table.
        self.table.flags.writeable = False

    def apply(self, point: Floats) -> Floats:
        from stackweights.solvers.linear import kernels

        margins = np.empty(len(self.index))
        kernels.margins(self.table, self.index, point.reshape(self.n_classes, -1), margins)
        return margins

    def combine(self, factors: Floats) -> Floats:
        from stackweights.solvers.linear import kernels

        total = np.zeros((self.n_classes, self.table.shape[1]))
        kernels.combine(self.table, self.index, factors, total)
        return total.ravel()

    def take(self, rows: Indices) -> Self:
        return type(self)(self.table, self.index.take(rows, axis=0), self.n_classes)

    def gram(self, weights: Floats) -> Floats:
        width = self.table.shape[1]
        gram = np.zeros((self.n_classes, width, self.n_classes, width))
        pairs = self.index[:, 2] * self.n_classes + self.index[:, 3]
        order = np.argsort(pairs, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(pairs[order])) + 1):
            both = (
                self.table[self.index[rows, :2]]
                * (np.sqrt(weights[rows])[:, None] * (1, -1))[..., None]
            )
            both = both.reshape(len(rows), -1)
            classes = self.index[rows[0], 2:]
            gram[classes[:, None], :, classes] += (
                (both.T @ both).reshape(2, width, 2, width).swapaxes(1, 2)
            )
        return gram.reshape(self.n_classes * width, -1)

    def products(self) -> Floats:
        products = np.zeros((len(self.index), len(self.index)))
        for k in range(self.n_classes):
            rows, sides = np.nonzero(self.index[:, 2:] == k)
            block = self.table[self.index[rows, sides]] * (1 - 2 * sides)[:, None]
            products[np.ix_(rows, rows)] += block @ block.T
        return products


Rows = DenseRows | PairedRows
