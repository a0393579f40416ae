"""Validation splits that keep to folds, keep groups whole and never train on the future."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Indices, Mask

FEWEST_ROWS = 10
_MOST_GIVEN_FOLDS = 10
_FEWEST_TRAINING_ROWS = 4
_SMALLEST_TRAINING_SHARE = 0.08


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted row numbers. No row is in the `test` of two splits."""

    train: Indices
    test: Indices


def make_splits(data: Dataset, seed: int, n_splits: int = 5) -> list[Split]:
    """Splits of the rows, or none when they are too few or too entangled to validate.

    Given folds are used as they are (more than 10 are merged). With `time`, rows are scored only
    by earlier ones, so the earliest rows are in no `test`. Otherwise folds are stratified.
    """
    if data.n_rows < FEWEST_ROWS:
        return []
    folds = None if data.folds is None or np.ptp(data.folds) == 0 else _codes(data.folds)
    groups = None if data.groups is None else _codes(data.groups)
    whole = [units for units in (folds, groups) if units is not None]
    best: list[Split] = []
    for parts in _arrangements(data, whole, folds, np.random.default_rng(seed), n_splits):
        tests = (parts == part for part in np.flatnonzero(np.bincount(parts)))
        splits = (_split_off(tested, whole, data.time) for tested in tests)
        best = max(best, [split for split in splits if _can_train(data, split)], key=len)
        if len(best) > 1:
            break
    return best


def describe_scheme(data: Dataset) -> str:
    """The name of the scheme that `make_splits` follows."""
    given = [name for name in ("folds", "groups", "time") if getattr(data, name) is not None]
    return "by_" + "_and_".join(given) if given else "stratified"


def _arrangements(
    data: Dataset,
    whole: list[Indices],
    folds: Indices | None,
    rng: np.random.Generator,
    n_splits: int,
) -> Iterator[Indices]:
    """[n] the part that each row is tested in; later arrangements are fallbacks."""
    if folds is not None and folds.max() < _MOST_GIVEN_FOLDS:
        yield folds if data.time is None else _rank_by_start(folds, data.time)[folds]
    if data.time is None:
        if whole:
            yield _deal_groups(whole[0], data.strata, rng, n_splits)
        else:
            yield _deal(data.strata, rng, n_splits)
        return
    periods = _periods(data.time, n_splits + 1)
    if not whole:
        yield periods
        return
    first = np.full(whole[0].max() + 1, n_splits)
    np.minimum.at(first, whole[0], periods)
    yield first[whole[0]]
    # The units span the whole time, so each period is tested on its own share of them.
    yield np.where(periods == 1 + whole[0] % n_splits, periods, 0)


def _codes(values: Indices) -> Indices:
    """Renumber from 0 with no gaps."""
    return np.asarray(np.cumsum(np.bincount(values) > 0)[values] - 1, dtype=np.intp)


def _rank_by_start(units: Indices, time: Indices) -> Indices:
    starts = np.full(units.max() + 1, time.max())
    np.minimum.at(starts, units, time)
    return np.argsort(np.argsort(starts, kind="stable"))


def _deal(strata: Indices, rng: np.random.Generator, n_parts: int) -> Indices:
    """Shuffle, then deal each stratum's members out in turn."""
    shuffled = rng.permutation(len(strata))
    # Numbering strata by first appearance keeps the parts the same when classes are renamed.
    first_seen = _rank_by_start(strata, np.arange(len(strata)))
    keys = first_seen.astype(np.min_scalar_type(len(first_seen)))[strata[shuffled]]
    parts = np.empty(len(strata), dtype=np.intp)
    parts[shuffled[np.argsort(keys, kind="stable")]] = np.arange(len(strata)) % n_parts
    return parts


def _deal_groups(
    groups: Indices, labels: Indices, rng: np.random.Generator, n_parts: int
) -> Indices:
    """Deal out whole groups, stratified by the rarest class in each."""
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity) - 1)
    np.minimum.at(rarest, groups, rarity[labels])
    return _deal(rarest, rng, n_parts)[groups]


def _periods(time: Indices, n_parts: int) -> Indices:
    """Consecutive periods of about equal size. Rows with one time share a period."""
    sizes = np.bincount(time)
    return np.asarray(((np.cumsum(sizes) - sizes) * n_parts // len(time))[time], dtype=np.intp)


def _split_off(tested: Mask, whole: list[Indices], time: Indices | None) -> Split:
    trained = ~tested
    for units in whole:
        trained &= np.bincount(units, tested)[units] == 0
    if time is not None:
        trained &= time < time[tested].min()
    return Split(np.flatnonzero(trained), np.flatnonzero(tested))


def _can_train(data: Dataset, split: Split) -> bool:
    """A fit on a sliver of the rows would say nothing about the fit on all of them."""
    seen = data.labels[split.train]
    enough = max(_FEWEST_TRAINING_ROWS, _SMALLEST_TRAINING_SHARE * data.n_rows)
    return len(seen) >= enough and bool((seen != seen[0]).any())
