import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stackweights.core.splits import make_splits
from support.simulated import as_profiles, simulate


def profiles(n_rows=120, **validation):
    return as_profiles(*simulate(n_rows, 2, 3), **validation)


@settings(max_examples=150)
@given(st.integers(0, 10_000), st.sets(st.sampled_from(["folds", "groups", "time"])))
def test_folds_groups_and_time_all_hold_together(seed, names):
    rng = np.random.default_rng(seed)
    given_ = {name: rng.integers(rng.integers(2, 90), size=120) for name in sorted(names)}
    if seed % 2:
        given_ = {name: np.sort(values) for name, values in given_.items()}
    splits = make_splits(profiles(**given_), seed)
    tested = [row for split in splits for row in split.test]
    assert len(tested) == len(set(tested))
    for split in splits:
        assert not set(split.train) & set(split.test)
        for name in names - {"time"}:
            assert not set(given_[name][split.train]) & set(given_[name][split.test])
        if "time" in names:
            assert given_["time"][split.train].max() < given_["time"][split.test].min()


def test_plain_folds_are_stratified_and_cover_every_row():
    data = profiles(150)
    splits = make_splits(data, 0)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(150))
    assert [np.bincount(data.labels[split.test]).tolist() for split in splits] == [[10] * 3] * 5


def test_given_folds_are_the_test_sets():
    folds = np.arange(120) % 3
    tests = [split.test.tolist() for split in make_splits(profiles(folds=folds), 0)]
    assert tests == [np.flatnonzero(folds == k).tolist() for k in range(3)]


def test_groups_that_span_the_whole_time_still_validate():
    splits = make_splits(profiles(600, groups=np.arange(600) % 20, time=np.arange(600) // 20), 0)
    assert len(splits) == 5


def test_too_few_rows_or_one_group_give_no_split():
    assert make_splits(profiles(9), 0) == []
    assert make_splits(profiles(groups=np.zeros(120, dtype=int)), 0) == []


def test_folds_that_ignore_time_still_train_on_a_fair_share():
    splits = make_splits(profiles(300, folds=np.arange(300) % 5, time=np.arange(300)), 0)
    assert [len(split.train) for split in splits] == [40, 81, 122, 163, 204]


def test_many_folds_of_sorted_rows_keep_every_class_in_training():
    scores, labels = simulate(300, 2, 6)
    data = as_profiles(scores, np.sort(labels), folds=np.arange(300) // 6)
    assert [len(set(data.labels[split.train])) for split in make_splits(data, 0)] == [6] * 5
