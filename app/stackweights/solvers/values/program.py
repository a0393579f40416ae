"""The one form that every loss, the l1 and l2 penalties and soft orderings come down to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Kinks:
    """Terms `size · pinball_level(target − row·w)`. At level 1 that is a hinge."""

    rows: Floats  # [m, P]
    targets: Floats  # [m]
    levels: Floats  # [m] from 0 to 1
    sizes: Floats  # [m] not negative

    @classmethod
    def at_zero(cls, rows: Floats, level: float, sizes: Floats | float) -> Self:
        count = len(rows)
        return cls(rows, np.zeros(count), np.full(count, level), np.full(count, sizes))

    @classmethod
    def none(cls, n_weights: int) -> Self:
        return cls.at_zero(np.empty((0, n_weights)), 0.5, 0.0)

    def __len__(self) -> int:
        return len(self.targets)

    def __add__(self, other: "Kinks") -> "Kinks":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Kinks(*map(np.concatenate, pairs))

    def take(self, chosen: Indices | Mask) -> "Kinks":
        return Kinks(*(part[chosen] for part in vars(self).values()))

    def residuals(self, weights: Floats) -> Floats:
        return self.targets - self.rows @ weights

    def value(self, weights: Floats) -> float:
        residuals = self.residuals(weights)
        return float(self.sizes @ (residuals * (self.levels - (residuals < 0))))


@dataclass(frozen=True, eq=False)
class Program:
    """Minimise `‖squares · (w, −1)‖²` plus the kinks, under the constraint."""

    squares: Floats  # [q, P + 1]
    kinks: Kinks
    constraint: str = "none"  # or "nonnegative", or "simplex"

    @property
    def n_weights(self) -> int:
        return int(self.squares.shape[1] - 1)

    def value(self, weights: Floats) -> float:
        residuals = self.squares @ np.append(weights, -1)
        return float(residuals @ residuals) + self.kinks.value(weights)

    def plus(self, kinks: Kinks) -> "Program":
        return replace(self, kinks=self.kinks + kinks)

    def plus_ridge(self, strength: float) -> "Program":
        ridge = np.sqrt(strength) * np.eye(self.n_weights, self.n_weights + 1)
        return replace(self, squares=np.vstack([self.squares, ridge]))


@dataclass(frozen=True, eq=False)
class Optimum:
    weights: Floats  # [P]
    gap: float  # a bound on the objective's error
    steps: int
