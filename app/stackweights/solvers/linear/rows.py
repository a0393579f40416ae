"""Chosen rows of the map from free weights to margins."""

from dataclasses import dataclass

from stackweights.profiles.data import Floats


@dataclass(frozen=True, eq=False)
class DenseRows:
    matrix: Floats  # [rows, d]


Rows = DenseRows
