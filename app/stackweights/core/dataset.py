"""Checked scores with their labels: the value that every method fits on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stackweights.core.target import Label as Label
from stackweights.core.target import Target

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

BLOCK_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Scores:
    """What a formula is applied to. An absent score is finite, and favours no class."""

    values: Floats  # [n, M, K] as given; votes are one-hot
    types: tuple[str, ...]
    present: Mask | None = None  # [n, M]; None when there is no gap
    filled: Mask | None = None  # [M] the models whose gaps hold estimates instead

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Indices | slice) -> "Scores":
        return Scores(self.values[rows], self.types, _rows_of(self.present, rows), self.filled)

    def select(self, columns: Sequence[int] | Indices) -> "Scores":
        if list(columns) == list(range(len(self.types))):
            return self
        return Scores(
            self.values.take(columns, axis=1),
            tuple(self.types[j] for j in columns),
            None if self.present is None else self.present.take(columns, axis=1),
            None if self.filled is None else self.filled.take(columns),
        )

    @property
    def usable(self) -> Mask | None:
        """[n, M] where there is a score or an estimate of one."""
        if self.present is None or self.filled is None:
            return self.present
        return self.present | self.filled

    def keeping(self, present: Mask, target: Target) -> "Scores":
        """With gaps wherever [n, M] `present` is false."""
        values, (rows, models) = self.values.copy("K"), np.nonzero(~present)
        values[rows, models] = neutral_scores(self.types, target)[models, None]
        return Scores(values, self.types, present)


@dataclass(frozen=True, eq=False)
class Clock:
    moments: Floats  # for each rank of `Dataset.time`
    is_calendar: bool  # whether they are seconds since 1970, and not the user's own numbers


@dataclass(frozen=True, eq=False)
class Dataset:
    """`n` rows of `K` scores from each of `M` models. Treat the arrays as read-only."""

    scores: Floats  # [n, M, K], as in `Scores`
    labels: NDArray[Any]  # [n] positions among the classes, [n] numbers, or [n, K] of 0 and 1
    weights: Floats  # [n] above zero, summing to 1
    models: tuple[str, ...]
    score_types: tuple[str, ...]
    target: Target
    folds: Indices | None = None  # [n] codes
    groups: Indices | None = None  # [n] codes
    time: Indices | None = None  # [n] ranks, equal for equal times
    present: Mask | None = None  # [n, M]; None when there is no gap
    own_strata: Indices | None = None  # [n] codes, where the labels are not classes
    filled: Mask | None = None  # as in `Scores`
    clock: Clock | None = None
    origins: Indices | None = None  # [n] each row's place in the request
    unlabelled: Scores | None = None  # further rows, which every subset of the rows keeps

    @property
    def given(self) -> Scores:
        return Scores(self.scores, self.score_types, self.present, self.filled)

    @property
    def positive(self) -> int:
        return self.target.positive

    @property
    def strata(self) -> Indices:
        """[n] the kinds of row that every split and sample should have its share of."""
        return self.labels if self.own_strata is None else self.own_strata

    @property
    def n_rows(self) -> int:
        return int(self.scores.shape[0])

    @property
    def n_models(self) -> int:
        return int(self.scores.shape[1])

    @property
    def n_classes(self) -> int:
        return len(self.target.classes)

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
            folds=_rows_of(self.folds, rows),
            groups=_rows_of(self.groups, rows),
            time=_rows_of(self.time, rows),
            present=_rows_of(self.present, rows),
            origins=_rows_of(self.origins, rows),
            own_strata=_rows_of(self.own_strata, rows),
        )

    def select(self, columns: Sequence[int] | Indices) -> Self:
        """These models only."""
        if list(columns) == list(range(self.n_models)):
            return self
        models = tuple(self.models[j] for j in columns)
        unlabelled = self.unlabelled and self.unlabelled.select(columns)
        chosen = self.with_scores(self.given.select(columns))
        return replace(chosen, models=models, unlabelled=unlabelled)

    def with_scores(self, scores: Scores) -> Self:
        return replace(
            self,
            scores=scores.values,
            score_types=scores.types,
            present=scores.present,
            filled=scores.filled,
        )

    def scored(self) -> Self:
        """The rows that some model scored; all rows, if those would be too few to learn from."""
        if self.present is None:
            return self
        rows = np.flatnonzero(self.present.any(axis=1))
        has_variety = len(rows) > 1 and (self.labels[rows] != self.labels[rows[0]]).any()
        return self.take(rows) if has_variety and len(rows) < self.n_rows else self

    def row_number(self, row: int) -> int:
        """Where the request has this row, for a message."""
        return int(row if self.origins is None else self.origins[row])

    def thinned(self, cells: int, fewest_rows: int = 2_000) -> Self:
        """About `cells` scores from rows spread over the data, for statistics that need no more.

        Rare strata keep more of their rows, at a lower weight.
        """
        wanted = max(fewest_rows, cells // max(1, self.scores[:1].size))
        if self.n_rows <= wanted:
            return self
        counts = np.bincount(self.strata, minlength=self.n_classes)
        share = np.maximum(wanted / self.n_rows, wanted / (4 * len(counts) * (counts + 1)))
        chance = np.minimum(share, 1.0)[self.strata]
        rows = np.flatnonzero(even_draws(self.n_rows) < chance)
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
    optional: frozenset[str] = frozenset()  # those that are read only if they are there
    skips: bool = False  # whether NaN is a gap

    def reads(self, model: str) -> bool:
        return self.needed is None or model in self.needed or model in self.optional


def neutral_scores(types: Sequence[str], target: Target) -> Floats:
    """[M] what a gap holds: an equal share for each class, or else 0."""
    share = 1 / target.width if target.has_one_label else 0.5
    full = {"probability": share, "vote": share, "percent": 100 * share}
    return np.array([full.get(kind, 0.0) for kind in types])


def even_draws(count: int) -> Floats:
    """Numbers from 0 to 1 to sample rows by. Steps of the golden ratio suit rows of any period.

    Random ones would be no good: simulated labels often come from the very same seed.
    """
    steps = np.arange(count) * ((5**0.5 - 1) / 2)
    return np.asarray(steps - np.floor(steps))


def row_blocks(scores: Floats) -> Iterator[slice]:
    """Slices of rows that fit in cache, so that no temporary is as large as the scores."""
    step = max(1, BLOCK_CELLS * len(scores) // max(1, scores.size))
    return (slice(start, start + step) for start in range(0, len(scores), step))


def _rows_of(values: NDArray[Any] | None, rows: Indices | slice) -> NDArray[Any] | None:
    return None if values is None else values[rows]
