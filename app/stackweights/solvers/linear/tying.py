"""Tyings `w = Q u + b`, where `Q` has orthonormal columns and `b` is orthogonal to them.

In these coordinates `‖w‖² = ‖u‖² + ‖b‖²` for every type, so the solvers see one penalty. The full
`w` is an [N, M·N] matrix with a row for each class. Types 1 to 3 never build `Q`.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from stackweights.core.dataset import Floats, Indices

# Up to here, one matrix product with the full weights beats skipping their zeros.
_FEW_CLASSES = 8


class Tying(ABC):
    offset: Floats | None = None  # [N, M·N] `b`

    def __init__(self, n_models: int, n_classes: int) -> None:
        self.n_models, self.n_classes = n_models, n_classes

    @property
    @abstractmethod
    def n_free(self) -> int:
        """`d`, the length of `u`."""

    @abstractmethod
    def expand(self, point: Floats) -> Floats:
        """[N, M·N] `Q u`."""

    @abstractmethod
    def collapse(self, full: Floats) -> Floats:
        """[d] `Qᵀ w`."""

    @abstractmethod
    def differences(self, scores: Floats, samples: Indices, own: Indices, rival: Indices) -> Floats:
        """[rows, d] the gradient in `u` of `r_own − r_rival` on each of `samples`."""

    @property
    def n_entries(self) -> int:
        """How many entries of `w` can be other than zero."""
        return self.n_models * self.n_classes**2

    @property
    def fixed_norm(self) -> float:
        """`‖b‖²`"""
        return 0.0 if self.offset is None else float(np.vdot(self.offset, self.offset))

    def weights(self, point: Floats) -> Floats:
        """The weights as a combiner holds them."""
        full = self.expand(point) if self.offset is None else self.expand(point) + self.offset
        return full.reshape(self.n_classes, self.n_models, self.n_classes)

    def sum_rule(self) -> Floats:
        """[d] the free weights nearest to 1 on each model's score for the class."""
        return self.collapse(np.tile(np.eye(self.n_classes), self.n_models))

    def forward(self, scores: Floats, point: Floats) -> Floats:
        """[N, n] the class scores of `Q u`."""
        return self.expand(point) @ flatten(scores).T

    def backward(self, scores: Floats, slopes: Floats) -> Floats:
        """[d] the transpose of `forward`, applied to [N, n] slopes."""
        return self.collapse(slopes @ flatten(scores))


class _OwnClass(Tying):
    """A tying in which a class reads only the models' scores for that class."""

    @property
    def n_entries(self) -> int:
        return self.n_models * self.n_classes

    @abstractmethod
    def _table(self, point: Floats) -> Floats:
        """[M, N] the weight of each score."""

    @abstractmethod
    def _from_table(self, table: Floats) -> Floats:
        """The transpose of `_table`."""

    def sum_rule(self) -> Floats:
        return self._from_table(np.ones((self.n_models, self.n_classes)))

    def expand(self, point: Floats) -> Floats:
        full = np.eye(self.n_classes)[:, None, :] * self._table(point)
        return np.asarray(full.reshape(self.n_classes, -1))

    def collapse(self, full: Floats) -> Floats:
        return self._from_table(full.reshape(len(full), self.n_models, -1).diagonal(0, 0, 2))

    def forward(self, scores: Floats, point: Floats) -> Floats:
        if self.n_classes <= _FEW_CLASSES:
            return super().forward(scores, point)
        return np.ascontiguousarray(np.einsum("njk,jk->nk", scores, self._table(point)).T)

    def backward(self, scores: Floats, slopes: Floats) -> Floats:
        if self.n_classes <= _FEW_CLASSES:
            return super().backward(scores, slopes)
        return self._from_table(np.einsum("njk,nk->jk", scores, np.ascontiguousarray(slopes.T)))


class PerModel(_OwnClass):
    """Type 1. Each weight stands `N` times in `w`, so `u = √N · weights`."""

    @property
    def n_free(self) -> int:
        return self.n_models

    def weights(self, point: Floats) -> Floats:
        return point / math.sqrt(self.n_classes)

    def differences(self, scores: Floats, samples: Indices, own: Indices, rival: Indices) -> Floats:
        if self.n_classes == 2:
            pairs = scores.take(samples, axis=0).ravel()
            rows = (pairs[1::2] - pairs[::2]).reshape(-1, self.n_models)
            rows *= ((own - rival) / math.sqrt(2))[:, None]
            return rows
        rows = scores[samples, :, own]
        rows -= scores[samples, :, rival]
        rows *= 1 / math.sqrt(self.n_classes)
        return rows

    def forward(self, scores: Floats, point: Floats) -> Floats:
        if self.n_classes <= _FEW_CLASSES:
            return super().forward(scores, point)
        return np.ascontiguousarray((self.weights(point) @ scores).T)

    def _table(self, point: Floats) -> Floats:
        return np.repeat(self.weights(point)[:, None], self.n_classes, axis=1)

    def _from_table(self, table: Floats) -> Floats:
        return np.asarray(table.sum(axis=1) / math.sqrt(self.n_classes))


class PerClass(_OwnClass):
    """Type 2. `u` holds the weights class by class."""

    @property
    def n_free(self) -> int:
        return self.n_models * self.n_classes

    def weights(self, point: Floats) -> Floats:
        return self._table(point)

    def differences(self, scores: Floats, samples: Indices, own: Indices, rival: Indices) -> Floats:
        if self.n_classes == 2:
            rows = flatten(scores.take(samples, axis=0).swapaxes(1, 2)) * (own - rival)[
                :, None
            ].astype(float)
            rows *= np.repeat([-1.0, 1.0], self.n_models)
            return np.asarray(rows)
        plus, minus = scores[samples, :, own], scores[samples, :, rival]
        return _place(plus, minus, own, rival, self.n_classes)

    def _table(self, point: Floats) -> Floats:
        return point.reshape(self.n_classes, self.n_models).T.copy()

    def _from_table(self, table: Floats) -> Floats:
        return table.T.flatten()


class Untied(Tying):
    """Type 3."""

    @property
    def n_free(self) -> int:
        return self.n_models * self.n_classes**2

    def sum_rule(self) -> Floats:
        # Centring over the classes changes no margin, and lowers the penalty.
        return np.tile(np.eye(self.n_classes) - 1 / self.n_classes, self.n_models).ravel()

    def expand(self, point: Floats) -> Floats:
        return point.reshape(self.n_classes, -1)

    def collapse(self, full: Floats) -> Floats:
        return full.ravel()

    def differences(self, scores: Floats, samples: Indices, own: Indices, rival: Indices) -> Floats:
        profiles = flatten(scores).take(samples, axis=0)
        return _place(profiles, profiles, own, rival, self.n_classes)


class Opposed(Tying):
    """Type 3 for two classes and a loss on `r_1 − r_0` alone, whose optimum has `w_0 = −w_1`."""

    _SIGNS = np.array([-1.0, 1.0]) / math.sqrt(2)

    @property
    def n_free(self) -> int:
        return 2 * self.n_models

    def expand(self, point: Floats) -> Floats:
        return np.asarray(self._SIGNS[:, None] * point)

    def collapse(self, full: Floats) -> Floats:
        return np.asarray(self._SIGNS @ full)

    def differences(self, scores: Floats, samples: Indices, own: Indices, rival: Indices) -> Floats:
        rows = flatten(scores).take(samples, axis=0)
        rows *= 2 * self._SIGNS[own, None]
        return rows


class Custom(Tying):
    """The user's `w = A w̃ + b`. The columns of the SciPy sparse `A` may be dependent."""

    def __init__(self, n_models: int, n_classes: int, matrix: Any, offset: Floats) -> None:
        super().__init__(n_models, n_classes)
        self.matrix = _unit_columns(matrix)  # [N·M·N, columns]
        self.given_offset = offset  # [N·M·N]
        self.positions = np.flatnonzero(np.diff(self.matrix.indptr) + np.abs(offset))
        self.whitener = _whitener(self.matrix)  # [columns, d]; `Q = matrix @ whitener`
        given = offset.reshape(n_classes, -1)
        self.offset = given - self.expand(self.collapse(given)) if offset.any() else None

    @property
    def n_free(self) -> int:
        return int(self.whitener.shape[1])

    @property
    def n_entries(self) -> int:
        return len(self.positions)

    def expand(self, point: Floats) -> Floats:
        return np.asarray(self.matrix @ (self.whitener @ point)).reshape(self.n_classes, -1)

    def collapse(self, full: Floats) -> Floats:
        return np.asarray(self.whitener.T @ (self.matrix.T @ full.ravel()))

    def class_block(self, k: int) -> Any:
        """[M·N, columns] the rows of `matrix` that make class `k`'s weights."""
        width = self.n_models * self.n_classes
        return self.matrix[k * width : (k + 1) * width]

    def differences(self, scores: Floats, samples: Indices, own: Indices, rival: Indices) -> Floats:
        rows = np.zeros((len(samples), self.matrix.shape[1]))
        for k in range(self.n_classes):
            signs = (own == k).astype(np.float64) - (rival == k)
            involved = np.flatnonzero(signs)
            profiles = flatten(scores)[samples[involved]] * signs[involved, None]
            rows[involved] += profiles @ self.class_block(k)
        return np.ascontiguousarray(rows @ self.whitener)


BY_TYPE: dict[int, type[PerModel | PerClass | Untied]] = {1: PerModel, 2: PerClass, 3: Untied}


def flatten(scores: Floats) -> Floats:
    """[n, M·N] the profiles, model by model."""
    return scores.reshape(len(scores), scores.shape[1] * scores.shape[2])


def _place(plus: Floats, minus: Floats, own: Indices, rival: Indices, n_classes: int) -> Floats:
    rows = np.zeros((len(own), n_classes, plus.shape[1]))
    each = np.arange(len(own))
    rows[each, own], rows[each, rival] = plus, -minus
    return flatten(rows)


def _unit_columns(matrix: Any) -> Any:
    """The columns that are not all zeros, at length 1. They span the same weights."""
    columns = matrix.tocsc(copy=True)
    columns.eliminate_zeros()
    columns = columns[:, np.diff(columns.indptr) > 0]
    starts, counts = columns.indptr[:-1], np.diff(columns.indptr)
    # Dividing by the largest entry first keeps the squares in range.
    columns.data /= np.repeat(np.maximum.reduceat(np.abs(columns.data), starts), counts)
    columns.data /= np.repeat(np.sqrt(np.add.reduceat(columns.data**2, starts)), counts)
    return columns.tocsr()


def _whitener(matrix: Any) -> Any:
    from scipy import sparse

    if np.diff(matrix.indptr).max() <= 1:  # columns that share no row are orthogonal already
        return sparse.eye_array(matrix.shape[1], format="csr")
    values, vectors = np.linalg.eigh((matrix.T @ matrix).toarray())
    independent = values > 1e-13 * values[-1]
    return vectors[:, independent] / np.sqrt(values[independent])
