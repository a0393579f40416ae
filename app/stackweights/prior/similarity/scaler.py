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
_KNOTS = np.linspace(0, 1, 33)


@dataclass(frozen=True, eq=False)
class Scaler:
    """A normal model of the standardised meta-features that vary among the training tasks."""

    names: tuple[str, ...]
    mean: Floats  # [D], after logarithms and any ranking
    scale: Floats  # [D]
    covariance: Floats  # [D, D]
    # For each meta-feature, [2, knots] values and their ranks. Empty to leave values unranked.
    ranks: tuple[Floats, ...] = ()

    @classmethod
    def fit(cls, metas: Sequence[Meta], ranked: bool = False) -> "Scaler":
        table = _with_logarithms(metas, tuple(META_FEATURES))
        seen = (column[~np.isnan(column)] for column in table.T)
        varies = np.array([len(values) > 1 and values.std() > 1e-9 for values in seen])
        names = tuple(name for name, kept in zip(META_FEATURES, varies, strict=True) if kept)
        table = table[:, varies]
        ranks = tuple(_rank_knots(column[~np.isnan(column)]) for column in table.T if ranked)
        table = _ranked(table, ranks)
        mean, scale = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
        scaler = cls(names, mean, scale, np.eye(len(names)))
        for _ in range(_FILLING_ROUNDS if np.isnan(table).any() else 1):
            filled = scaler._fill((table - mean) / scale)
            scaler = cls(names, mean, scale, filled.T @ filled / max(len(filled), 1), ranks)
        return scaler

    def standardise(self, metas: Sequence[Meta]) -> Floats:
        """[tasks, D], with NaN where a value is absent."""
        return (_ranked(_with_logarithms(metas, self.names), self.ranks) - self.mean) / self.scale

    def transform(self, metas: Sequence[Meta]) -> Floats:
        """[tasks, D], each absent value being its conditional mean given the present ones."""
        return self._fill(self.standardise(metas))

    def doubt(self, meta: Meta) -> Floats:
        """[D, D] the conditional covariance, which is 0 for the present values."""
        present = np.array([name in meta for name in self.names], dtype=bool)
        absent = np.ix_(~present, ~present)
        explained = self._regression(present).T @ self.covariance[present][:, ~present]
        covariance = np.zeros_like(self.covariance)
        covariance[absent] = self.covariance[absent] - explained
        return covariance

    def uncertainty(self, meta: Meta) -> Floats:
        """[D] conditional standard deviations."""
        return np.sqrt(np.maximum(np.diag(self.doubt(meta)), 0))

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
            "ranks": [knots.tolist() for knots in self.ranks],
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Scaler":
        mean, scale, covariance = (np.array(values[k]) for k in ("mean", "scale", "covariance"))
        ranks = tuple(map(np.array, values.get("ranks", ())))
        return cls(tuple(values["names"]), mean, scale, covariance, ranks)


def _rank_knots(values: Floats) -> Floats:
    ordered = np.sort(values)
    knots = np.unique(np.quantile(ordered, _KNOTS, method="nearest"))
    below, up_to = np.searchsorted(ordered, knots), np.searchsorted(ordered, knots, "right")
    return np.array([knots, (below + up_to) / (2 * len(ordered))])


def _ranked(table: Floats, ranks: tuple[Floats, ...]) -> Floats:
    for column, (knots, levels) in zip(table.T, ranks, strict=False):
        column[:] = np.interp(column, knots, levels)
    return table


def _with_logarithms(metas: Sequence[Meta], names: tuple[str, ...]) -> Floats:
    """[tasks, names], with NaN where absent."""
    rows = [[meta.get(name, np.nan) for name in names] for meta in metas]
    table = np.array(rows, dtype=float).reshape(len(metas), len(names))
    offsets = np.array([META_FEATURES[name].log_offset for name in names], dtype=float)
    logged = ~np.isnan(offsets)
    table[:, logged] = np.log(table[:, logged] + offsets[logged])
    return table
