"""Validated decision profiles with their labels: the value that every method fits on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Label = str | int | float | bool

SCORE_TYPES = ("probability", "percent", "margin", "vote")

_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Dataset:
    """`n` rows of scores from `M` models for `N` classes. Treat the arrays as read-only."""

    scores: Floats  # [n, M, N] as given; votes are one-hot
    labels: Indices  # [n] positions on the class axis; a class may have no rows
    weights: Floats  # [n] above zero, summing to 1
    models: tuple[str, ...]
    score_types: tuple[str, ...]
    positive: int
    folds: Indices | None = None  # [n] codes
    groups: Indices | None = None  # [n] codes
    time: Indices | None = None  # [n] ranks, equal for equal times

    @property
    def n_rows(self) -> int:
        return int(self.scores.shape[0])

    @property
    def n_models(self) -> int:
        return int(self.scores.shape[1])

    @property
    def n_classes(self) -> int:
        return int(self.scores.shape[2])

    @cached_property
    def effective_rows(self) -> float:
        """How many equally weighted rows carry as much information."""
        return float(1 / (self.weights @ self.weights))

    @cached_property
    def class_shares(self) -> Floats:
        """[N] each class's share of the weight."""
        return np.bincount(self.labels, self.weights, self.n_classes).astype(np.float64)

    def take(self, rows: Indices | slice) -> Self:
        """These rows, with their weights rescaled. Indices copy the scores; a slice does not."""
        weights = self.weights[rows]
        return replace(
            self,
            scores=self.scores[rows] if isinstance(rows, slice) else self.scores.take(rows, axis=0),
            labels=self.labels[rows],
            weights=weights / weights.sum(),
            folds=None if self.folds is None else self.folds[rows],
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
        )

    def select(self, columns: Sequence[int] | Indices) -> Self:
        """These models only."""
        if list(columns) == list(range(self.n_models)):
            return self
        return replace(
            self,
            scores=self.scores.take(columns, axis=1),
            models=tuple(self.models[j] for j in columns),
            score_types=tuple(self.score_types[j] for j in columns),
        )

    def thinned(self, cells: int, fewest_rows: int = 2_000) -> Self:
        """About `cells` scores from rows spread over the data, for statistics that need no more.

        Rare classes keep more of their rows, at a lower weight.
        """
        wanted = max(fewest_rows, cells // (self.n_models * self.n_classes))
        if self.n_rows <= wanted:
            return self
        counts = np.bincount(self.labels, minlength=self.n_classes)
        share = np.maximum(wanted / self.n_rows, wanted / (4 * self.n_classes * (counts + 1)))
        chance = np.minimum(share, 1.0)[self.labels]
        rows = np.flatnonzero(np.random.default_rng(0).random(self.n_rows) < chance)
        sample = self.take(rows)
        weights = sample.weights / chance[rows]
        return replace(sample, weights=weights / weights.sum())


@dataclass(frozen=True)
class Expected:
    """What is known before the scores are read. Only a fit knows `n_rows`."""

    classes: tuple[Label, ...]
    positive: int
    models: tuple[str, ...] | None = None
    n_rows: int | None = None
    needed: frozenset[str] | None = None  # at prediction, the models that must be there


def row_blocks(scores: Floats) -> Iterator[slice]:
    """Slices of rows that fit in cache, so that no temporary is as large as the scores."""
    step = max(1, _BLOCK_CELLS * len(scores) // max(1, scores.size))
    return (slice(start, start + step) for start in range(0, len(scores), step))
