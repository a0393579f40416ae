"""A short cut for the usual request of a live system: one row of plain, valid numbers.

Anything else goes to the full reader, which also has the words for what is wrong.
"""

import numpy as np

from stackweights.core.dataset import Floats, Scores
from stackweights.formulas.recipe import Recipe
from stackweights.inputs.faults import LARGEST_SCORE
from stackweights.inputs.score_types import FULL_SCORE

_PLAIN = {list, np.ndarray}  # not frames, whose headings have a say


class RowReader:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe.narrowed[0] if recipe.reads_few else recipe
        self._shape = (1, len(recipe.models), recipe.target.width)
        self._read, self._places = (np.flatnonzero(r.consulted) for r in (recipe, self.recipe))
        self._names = [recipe.models[j] for j in self._read]
        types = [recipe.score_types[j] for j in self._read]
        self._is_margin = np.array([[kind == "margin"] for kind in types])
        self._highest = np.array([[FULL_SCORE.get(kind, LARGEST_SCORE)] for kind in types])
        self._lowest = -LARGEST_SCORE * self._is_margin
        self._takes_columns = recipe.target.width == 2 and "vote" not in types

    @classmethod
    def of(cls, recipe: Recipe) -> "RowReader | None":
        is_plain = recipe.layout is None and recipe.abstain is None
        return cls(recipe) if is_plain and recipe.target.problem == "classification" else None

    def read(self, given: object) -> Scores | None:
        """Over the models of `self.recipe`."""
        own = self._of_read_models(given)
        if own is not None and own.ndim == 1 and self._takes_columns:
            own = self._from_columns(own[:, None])
        if own is None or own.shape[1:] != self._shape[2:]:
            return None
        is_valid = (own >= self._lowest) & (own <= self._highest)
        # All zeros, as in an array that was never filled, get a warning.
        if np.count_nonzero(is_valid) < own.size or not all(map(any, own.tolist())):
            return None
        values = np.zeros((1, len(self.recipe.models), own.shape[1]))
        values[0, self._places] = own
        return Scores(values, self.recipe.score_types)

    def _of_read_models(self, given: object) -> Floats | None:
        """[R, N], or [R] of the positive class."""
        if type(given) is dict:
            parts = [given.get(name) for name in self._names]
            array = (
                _floats(parts) if set(map(type, parts)) <= _PLAIN and _is_one(parts[0]) else None
            )
            return None if array is None else array[:, 0]
        is_nested = type(given) is list and _is_one(given) and type(given[0]) is list
        array = _floats(given) if is_nested or type(given) is np.ndarray else None
        if array is None or array.shape[:2] != self._shape[:2]:
            return None
        return np.asarray(array[0, self._read])

    def _from_columns(self, column: Floats) -> Floats:
        positive = np.where(self._is_margin, column / 2, column)
        pair = [np.where(self._is_margin, -positive, self._highest - column), positive]
        return np.concatenate(pair if self.recipe.target.positive else pair[::-1], axis=1)


def _is_one(rows: object) -> bool:
    return len(rows) == 1 if isinstance(rows, list) else getattr(rows, "shape", ())[:1] == (1,)


def _floats(values: object) -> Floats | None:
    try:
        array = np.asarray(values)
    except ValueError:  # uneven lengths
        return None
    return array if array.dtype == np.float64 else None
