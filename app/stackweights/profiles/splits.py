"""Validation splits that keep to folds, keep groups whole and never train on the future."""

from dataclasses import dataclass

import numpy as np

from stackweights.profiles.data import Indices, Mask, Profiles

FEWEST_ROWS = 10
_MOST_GIVEN_FOLDS = 10
_FEWEST_TRAINING_ROWS = 4


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted row numbers. No row is in the `test` of two splits."""

    train: Indices
    test: Indices


def make_splits(data: Profiles, seed: int, n_splits: int = 5) -> list[Split]:
    """Splits of the rows, or none when they are too few or too entangled to validate.

    Given folds are used as they are (more than 10 are merged). With `time`, rows are scored only
    by earlier ones, so the earliest rows are in no `test`. Otherwise folds are stratified.
    """
    if data.n_rows < FEWEST_ROWS:
        return []
    parts = _assign_parts(data, np.random.default_rng(seed), n_splits)
    splits = (_split_off(data, parts == part) for part in np.flatnonzero(np.bincount(parts)))
    return [split for split in splits if _can_train(data, split)]


def describe_scheme(data: Profiles) -> str:
    """The name of the scheme that `make_splits` follows."""
    given = [name for name in ("folds", "groups", "time") if getattr(data, name) is not None]
    return "by_" + "_and_".join(given) if given else "stratified"


def _assign_parts(data: Profiles, rng: np.random.Generator, n_splits: int) -> Indices:
    """[n] the part that each row is tested in."""
    if data.folds is not None:
        folds = _codes(data.folds)
        count = int(folds.max()) + 1
        if count > 1:
            if data.time is not None:
                folds = _rank_by_start(folds, data.time)[folds]
            return folds if count <= _MOST_GIVEN_FOLDS else folds * n_splits // count
    if data.time is not None:
        return _periods(data.time, data.groups, n_splits + 1)
    if data.groups is not None:
        return _deal_groups(_codes(data.groups), data.labels, rng, n_splits)
    return _deal(data.labels, rng, n_splits)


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


def _periods(time: Indices, groups: Indices | None, n_parts: int) -> Indices:
    """Consecutive periods of about equal size. Rows with one time share a period."""
    sizes = np.bincount(time)
    periods = np.asarray(((np.cumsum(sizes) - sizes) * n_parts // len(time))[time], dtype=np.intp)
    if groups is None:
        return periods
    first = np.full(groups.max() + 1, n_parts)
    np.minimum.at(first, groups, periods)
    if len(np.unique(first[groups])) > 2:
        return first[groups]
    # Most groups span the whole time: test each period on its own share of the groups.
    own_period = 1 + _codes(groups) % (n_parts - 1)
    return np.where(periods == own_period, periods, 0)


def _split_off(data: Profiles, tested: Mask) -> Split:
    trained = ~tested
    if data.groups is not None:
        trained &= np.bincount(data.groups, tested)[data.groups] == 0
    if data.time is not None:
        trained &= data.time < data.time[tested].min()
    return Split(np.flatnonzero(trained), np.flatnonzero(tested))


def _can_train(data: Profiles, split: Split) -> bool:
    seen = data.labels[split.train]
    return len(seen) >= _FEWEST_TRAINING_ROWS and bool((seen != seen[0]).any())
