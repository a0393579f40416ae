"""The held-out rows' misses, as a short table of quantiles."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.fields import Fields
from stackweights.core.scaling import read_bounded

_COVERAGES = np.array([*range(50, 500, 50), *range(500, 980, 10), 975, 980, 990, 995, 999]) / 1000
_ROUNDING = 1e-9


def conformal_quantiles(misses: Floats, weights: Floats, coverages: Floats) -> Floats:
    """What a new row's miss stays within at each rate; infinite where the rows are too few.

    The new row counts as one more, so of `n` equal rows this is the ⌈(n + 1) · coverage⌉-th.
    """
    order = np.argsort(misses)
    shares = np.cumsum(weights[order]) / (weights.sum() + weights @ weights / weights.sum())
    return np.append(misses[order], np.inf)[np.searchsorted(shares, coverages - _ROUNDING)]


@dataclass(frozen=True, eq=False)
class MissQuantiles:
    rows: int
    coverages: Floats  # rising
    bounds: Floats

    @classmethod
    def of(cls, misses: Floats, weights: Floats) -> Self:
        bounds = conformal_quantiles(misses, weights, _COVERAGES)
        return cls(len(misses), _COVERAGES[np.isfinite(bounds)], bounds[np.isfinite(bounds)])

    def at(self, coverage: float) -> float:
        """Between two entries, the higher one."""
        entry = np.searchsorted(self.coverages, coverage - _ROUNDING)
        return float(np.append(self.bounds, np.inf)[entry])

    def to_dict(self) -> dict[str, Any]:
        lists = {"coverages": self.coverages.tolist(), "bounds": self.bounds.tolist()}
        return {"rows": self.rows, **lists}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        fields.require("rows")
        coverages = fields.array("coverages")
        if coverages.ndim != 1 or not coverages.size or (np.diff(coverages) <= 0).any():
            fields.refuse("coverages", "Give a list of rising shares.")
        return cls(
            fields.integer("rows", 0), coverages, read_bounded(fields, "bounds", coverages.shape)
        )
