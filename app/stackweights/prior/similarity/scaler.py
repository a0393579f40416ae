"""Meta-features on one scale, with the absent ones filled in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats
from stackweights.prior.meta.names import META_FEATURES, Meta

_RIDGE = 0.01  # several meta-features are functions of others
_FILLING_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Scaler:
    """A normal model of the standardised meta-features that vary among the training tasks."""

    names: tuple[str, ...]
    mean: Floats  # [D], after logarithms
    scale: Floats  # [D]
    covariance: Floats  # [D, D]

    @classmethod
    def fit(cls, metas: Sequence[Meta]) -> "Scaler":
        table = _with_logarithms(metas, tuple(META_FEATURES))
        seen = (column[~np.isnan(column)] for column in table.T)
        varies = np.array([len(values) > 1 and values.std() > 1e-9 for values in seen])
        names = tuple(name for name, kept in zip(META_FEATURES, varies, strict=True) if kept)
        table = table[:, varies]
        mean, scale = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
        scaler = cls(names, mean, scale, np.eye(len(names)))
        for _ in range(_FILLING_ROUNDS if np.isnan(table).any() else 1):
            filled = scaler._fill((table - mean) / scale)
            scaler = cls(names, mean, scale, filled.T @ filled / max(len(filled), 1))
        return scaler

    def transform(self, metas: Sequence[Meta]) -> Floats:
        """[tasks, D], each absent value being its conditional mean given the present ones."""
        return self._fill((_with_logarithms(metas, self.names) - self.mean) / self.scale)

    def uncertainty(self, meta: Meta) -> Floats:
        """[D] conditional standard deviations, which are 0 for the present values."""
        present = np.array([name in meta for name in self.names], dtype=bool)
        explained = self._regression(present) * self.covariance[present][:, ~present]
        variances = np.zeros(len(present))
        variances[~present] = np.diag(self.covariance)[~present] - explained.sum(axis=0)
        return np.sqrt(np.maximum(variances, 0))

    def _regression(self, present: NDArray[np.bool_]) -> Floats:
        """[present, absent] coefficients."""
        rows = self.covariance[present]
        known = rows[:, present] + _RIDGE * np.eye(len(rows))
        return np.linalg.solve(known, rows[:, ~present]).astype(np.float64, copy=False)

    def _fill(self, table: Floats) -> Floats:
        absent = np.isnan(table)
        alike = defaultdict(list)
        for row in np.flatnonzero(absent.any(axis=1)):
            alike[absent[row].tobytes()].append(row)
        for rows in alike.values():
            present = ~absent[rows[0]]
            block = table[rows]
            block[:, ~present] = block[:, present] @ self._regression(present)
            table[rows] = block
        return table

    def to_dict(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "mean": self.mean.tolist(),
            "scale": self.scale.tolist(),
            "covariance": self.covariance.tolist(),
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Scaler":
        arrays = (np.array(values[key], dtype=float) for key in ("mean", "scale", "covariance"))
        return cls(tuple(values["names"]), *arrays)


def _with_logarithms(metas: Sequence[Meta], names: tuple[str, ...]) -> Floats:
    """[tasks, names], with NaN where absent."""
    rows = [[meta.get(name, np.nan) for name in names] for meta in metas]
    table = np.array(rows, dtype=float).reshape(len(metas), len(names))
    offsets = np.array([META_FEATURES[name].log_offset for name in names], dtype=float)
    logged = ~np.isnan(offsets)
    table[:, logged] = np.log(table[:, logged] + offsets[logged])
    return table
