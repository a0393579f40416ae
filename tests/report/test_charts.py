import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackweights.combiner.combiner import Combiner
from stackweights.report import wording
from stackweights.report.heat_maps import MOST_LINES, weight_map
from stackweights.report.scales import Scale


def linear(weights, n_models, n_classes):
    models = [f"m{j}" for j in range(n_models)]
    document = {"format": 1, "kind": "linear", "models": models, "classes": list(range(n_classes))}
    return Combiner.from_dict(document | {"weights": np.asarray(weights).tolist()})


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=4))
def test_a_scale_holds_its_values_with_a_few_distinct_ticks(values):
    scale = Scale.covering(values)
    labels = [label for _, label in scale.ticks]
    assert all(0 <= float(scale.x(value).rstrip("%")) <= 100 for value in values)
    assert 2 <= len(set(labels)) == len(labels) <= 6


def test_type_3_weights_read_as_the_type_2_weights_that_predict_the_same():
    per_class = np.array([[1.0, -2.0, 3.0], [0.5, 0.0, 0.25]])
    shared_by_all_classes = np.array([[7.0, 8.0, 9.0], [1.0, 2.0, 3.0]])
    full = np.einsum("jk,kl->kjl", per_class, np.eye(3)) + shared_by_all_classes
    shown = weight_map(linear(full, 2, 3), ["m1", "m0"])
    np.testing.assert_allclose(shown.values, per_class[::-1], atol=1e-12)
    assert list(shown.cells(1)) == [
        ("0", "p5", "1.00"),
        ("1", "n11", "−2.00"),
        ("2", "p16", "3.00"),
    ]


def test_a_heat_map_leaves_out_unused_models_and_says_what_else_it_cut():
    weights = np.ones((151, 120))
    weights[0] = 0
    combiner = linear(weights, 151, 120)
    shown = weight_map(combiner, combiner.models)
    assert shown.values.shape == (MOST_LINES, MOST_LINES)
    assert shown.rows[0] == "m1"
    assert "of 150 models" in shown.caption
    assert "of 120 columns" in shown.caption


@pytest.mark.parametrize(
    ("value", "written"), [(0.01234, "+0.0123"), (-0.5, "−0.5000"), (-1e-9, "0.0000"), (None, "–")]
)
def test_signed_numbers(value, written):
    assert wording.signed(value) == written


@pytest.mark.parametrize(
    ("value", "written"), [(0.41237, "0.4124"), (13_650.4, "13,650"), (3.21e-6, "0.00000321")]
)
def test_a_score_has_the_digits_that_its_size_needs(value, written):
    assert wording.score(value) == written


def test_large_ticks_are_short():
    labels = [label for _, label in Scale.covering([0, 1.4e6]).ticks]
    assert labels == ["0", "500k", "1,000k", "1,500k"]


def test_only_an_unused_model_reads_zero_percent():
    assert [wording.share(value) for value in (0, 1e-9, 0.256)] == ["0%", "<0.1%", "25.6%"]
