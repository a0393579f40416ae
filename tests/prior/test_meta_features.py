import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import datasets, feature_selection, metrics
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from stackweights.core.errors import InputError
from stackweights.prior import compute_meta, compute_meta_pca, parse_meta
from stackweights.prior.meta.names import FEATURES_OF, META_FEATURES


@pytest.fixture(scope="module")
def wine():
    features, labels = datasets.load_wine(return_X_y=True)
    return features, labels, compute_meta(features, labels)


def close(value):
    return pytest.approx(value, rel=1e-5)


def test_a_numeric_table_has_every_meta_feature_of_five_families(wine):
    assert list(wine[2]) == [feature.name for feature in FEATURES_OF["classification"]]
    assert len({feature.family for feature in META_FEATURES.values()}) == 5


def test_statistics_agree_with_scipy(wine):
    features, labels, meta = wine
    assert meta["skewness"] == close(np.abs(stats.skew(features)).mean())
    assert meta["kurtosis"] == close(stats.kurtosis(features).mean())
    assert meta["class_entropy"] == close(stats.entropy(np.bincount(labels), base=2))
    f_statistic = feature_selection.f_classif(features, labels)[0].max()
    assert meta["fisher_ratio"] == close(f_statistic * 2 / (len(labels) - 3))


@pytest.mark.filterwarnings("ignore")
def test_agrees_with_pymfe(wine):
    from pymfe.complexity import MFEComplexity
    from pymfe.mfe import MFE

    features, labels, meta = wine
    ours = {
        "nr_inst": "n_samples",
        "nr_attr": "n_features",
        "nr_class": "n_classes",
        "inst_to_attr": "samples_per_feature",
        "class_ent": "class_entropy",
        "cor": "mean_abs_correlation",
        "leaves": "tree_leaves",
    }
    extractor = MFE(features=list(ours), summary="mean", random_state=0).fit(features, labels)
    theirs = dict(zip(*extractor.extract(), strict=True))
    assert len(theirs) == len(ours)
    for name, value in theirs.items():
        assert meta[ours[name.removesuffix(".mean")]] == close(value), name
    distances = metrics.pairwise_distances(scale(features))
    boundary = MFEComplexity.ft_n1(scale(features), labels, norm_dist_mat=distances)
    assert meta["boundary_share"] == close(boundary)


def test_information_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=400)
    features = (labels[:, None] * [0, 1, 2] + rng.integers(4, size=(400, 3))).astype(float)
    meta = compute_meta(features, labels)
    shared = [metrics.mutual_info_score(labels, c.astype(int)) / math.log(2) for c in features.T]
    entropy = np.mean([stats.entropy(np.bincount(c.astype(int)), base=2) for c in features.T])
    assert meta["mutual_information"] == close(np.mean(shared))
    assert meta["max_mutual_information"] == close(max(shared))
    assert meta["feature_entropy"] == close(entropy)
    assert meta["noise_to_signal"] == close(entropy / np.mean(shared) - 1)


def test_a_table_worked_out_by_hand():
    meta = compute_meta([[0, "a"], [0, "a"], [0, "b"], [1, None]], ["x", "x", "x", "y"])
    assert (meta["binary_share"], meta["categorical_share"]) == (1, 0.5)
    assert (meta["missing_share"], meta["majority_share"]) == (1 / 8, 3 / 4)
    assert (meta["tree_nodes"], meta["tree_depth"], meta["tree_nodes_per_sample"]) == (3, 1, 3 / 4)
    # Values occur 3, 1, 2, 1 and 1 times; pairs of values 2, 1 and 1 times.
    assert (meta["one_itemset_median"], meta["one_itemset_max"]) == (1 / 4, 3 / 4)
    assert (meta["two_itemset_q75"], meta["two_itemset_max"]) == (1.5 / 4, 2 / 4)


def test_neighbour_distances_on_a_line():
    meta = compute_meta([0, 1, 10, 12], [0, 0, 1, 1])
    assert meta["neighbour_distance_ratio"] == close((1 + 1 + 2 + 2) / (10 + 9 + 9 + 11))
    assert meta["boundary_share"] == 2 / 4


def test_landmarks_tell_a_checkerboard_from_a_half_plane():
    points = np.random.default_rng(0).uniform(-1, 1, size=(600, 2))
    board = compute_meta(points, points.prod(axis=1) > 0)
    half = compute_meta(points, points[:, 0] > 0)
    simple = ("naive_bayes_accuracy", "stump_accuracy", "linear_accuracy")
    assert all(board[name] < 0.65 and half[name] > 0.93 for name in simple)
    assert board["nearest_neighbour_accuracy"] > 0.9
    assert board["tree_lead"] > 0.3


def test_landmarks_are_held_out():
    rng = np.random.default_rng(0)
    meta = compute_meta(rng.normal(size=(600, 5)), rng.integers(2, size=600))
    assert all(0.4 < value < 0.6 for name, value in meta.items() if name.endswith("_accuracy"))


def test_every_kind_of_table_gives_the_same():
    columns = {
        "size": [1.5, None, 3.0, 4.0, 2.5, 0.5, 7.0, 1.0],
        "colour": ["red", "blue", None, "red", "é", "blue", "red", "é"],
        "flag": [True, False, True, True, False, False, True, False],
        "constant": [1] * 8,
    }
    labels = [0, 1, 0, 1, 1, 0, 0, 1]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    frame = pd.DataFrame(columns)
    forms = [
        rows,
        np.array(rows, dtype=object),
        [["?" if cell is None else str(cell) for cell in row[:2]] + row[2:] for row in rows],
        [{k: v for k, v in zip(columns, row, strict=True) if v is not None} for row in rows],
        frame,
        frame.convert_dtypes(),
        frame.convert_dtypes().to_numpy(),
        frame.astype({"colour": "category"}),
        pl.DataFrame(columns),
        pa.table(columns),
    ]
    expected = compute_meta(columns, labels)
    assert (expected["categorical_share"], expected["missing_share"]) == (1 / 4, 2 / 32)
    for form in forms:
        assert compute_meta(form, labels) == expected
    for renamed in (["b" if y else "z" for y in labels], pd.DataFrame(labels), pa.array(labels)):
        assert compute_meta(columns, renamed) == expected


def test_sparse_tables_and_units_change_nothing(wine):
    features, labels, meta = wine
    assert compute_meta(sparse.csr_matrix(features), labels) == meta
    assert compute_meta(features * 2.0**900, labels) == meta


def test_a_large_table_is_sampled_but_counted_in_full():
    rng = np.random.default_rng(0)
    features, labels = rng.normal(size=(30_000, 3)), rng.integers(2, size=30_000)
    labels[7] = 2
    meta = compute_meta(features, labels)
    assert (meta["n_samples"], meta["n_classes"]) == (30_000, 3)
    assert meta["tree_leaves"] < 2_000
    assert meta == compute_meta(features, labels)


def test_what_a_table_does_not_define_is_absent():
    one_column = compute_meta(np.arange(20.0), np.arange(20) % 2)
    assert one_column["n_features"] == 1
    assert not {"mean_abs_correlation", "two_itemset_max"} & one_column.keys()
    constant = compute_meta(np.ones((20, 2)), np.arange(20) % 2)
    assert constant["mutual_information"] == 0
    assert not {"noise_to_signal", "skewness", "tree_nodes"} & constant.keys()


CELLS = st.sampled_from([None, 0, 1, 1 + 2**-52, -1e308, 1e308, 5e-324, math.nan, "a", "", True])


@pytest.mark.filterwarnings("error")
@given(st.data(), st.integers(2, 18), st.integers(1, 3))
def test_odd_tables_give_values_that_can_be_stored(data, n_rows, width):
    def lists(items, size):
        return st.lists(items, min_size=size, max_size=size)

    rows = data.draw(lists(lists(CELLS, width), n_rows))
    labels = [0, 1, *data.draw(lists(st.integers(0, 9), n_rows - 2))]
    problem = data.draw(st.sampled_from(list(FEATURES_OF)))
    for compute in (compute_meta, compute_meta_pca):
        meta = compute(rows, labels, problem=problem)
        assert all(map(math.isfinite, meta.values()))
        assert parse_meta(meta) == meta


def test_the_reduced_copy_keeps_95_percent_of_the_variance(wine):
    features, labels, _ = wine
    reduced = PCA(0.95).fit_transform(scale(features))
    copy, expected = compute_meta_pca(features, labels), compute_meta(reduced, labels)
    assert copy["n_features"] == reduced.shape[1] < features.shape[1]
    assert (copy["fisher_ratio"], copy["kurtosis"]) == close(
        (expected["fisher_ratio"], expected["kurtosis"])
    )


@pytest.mark.parametrize(
    ("features", "labels", "said"),
    [
        ([[1], [2]], [0, 1, 1], "2 rows and 'labels' has 3"),
        ([[1, 2], [2]], [0, 1], "row 1 has 1 values"),
        ({"a": [1, 2], "b": [1]}, [0, 1], "column 'b' has 1 values"),
        ([[1], [math.inf]], [0, 1], "inf at row 1, column 0"),
        ([[1], [10**400]], [0, 1], "at row 1"),
        ([[1], [[1, 2]]], [0, 1], "a list of 2 at row 1"),
        ([], [], "empty"),
        ("table", [0, 1], "Give a table"),
        ([[1], [2]], [0, None], "null at row 1"),
        ([[1], [2]], [0, 0], "one class"),
        (np.ones(30), np.arange(30) + 0.5, "not measurements"),
    ],
)
def test_bad_tables_are_refused(features, labels, said):
    with pytest.raises(InputError, match=said):
        compute_meta(features, labels, problem="classification")


def test_a_regression_is_described_by_its_target():
    features, target = datasets.load_diabetes(return_X_y=True)  # whole numbers
    meta = compute_meta(features, target)
    assert list(meta) == [feature.name for feature in FEATURES_OF["regression"]]
    assert meta["target_skewness"] == close(abs(stats.skew(target)))
    assert meta["target_kurtosis"] == close(stats.kurtosis(target))
    peer = cross_val_score(Ridge(), scale(features), target).mean()
    assert meta["linear_r2"] == pytest.approx(peer, abs=0.03)
    assert meta["tree_gain"] < 0 < compute_meta(features, features[:, 2] ** 2)["tree_gain"]
    assert compute_meta(features, target * 0.37 + 5) == pytest.approx(meta, rel=0.05, abs=0.02)


def test_few_numbers_are_classes_unless_the_problem_says_otherwise():
    features, labels = np.arange(300.0), np.arange(300) % 30
    assert compute_meta(features, labels)["n_classes"] == 30
    assert compute_meta(features, labels, problem="regression")["target_distinct_share"] == 0.1
    for bad, said in ((["a", "b"], "'a' at row 0"), ([1, math.inf], "inf"), ([2, 2], "varies")):
        with pytest.raises(InputError, match=said):
            compute_meta([1, 2], bad, problem="regression")


def test_meta_as_pairs_json_or_an_object():
    expected = {"n_samples": 1000, "n_classes": 2}
    for form in (
        " n_samples:1e3, n_classes:2,",
        '{"n_samples": 1000, "n_classes": [2]}',
        {**expected, "kurtosis": None},
    ):
        assert parse_meta(form) == expected


@pytest.mark.parametrize(
    ("meta", "said"),
    [
        ("n_sample:3", "Did you mean 'n_samples'"),
        ("n_samples:nan", "finite"),
        ('{"n_samples": Infinity}', "finite"),
        ("n_samples:many", "'many'"),
        ("n_samples:0", "at least 1"),
        ("missing_share:20", "at most 1"),
        ("n_samples", "Give pairs"),
        ("{" * 9, "Give pairs"),
        ({"n_samples": 10**400}, "huge"),
    ],
)
def test_bad_meta_is_refused(meta, said):
    with pytest.raises(InputError, match=said):
        parse_meta(meta)
