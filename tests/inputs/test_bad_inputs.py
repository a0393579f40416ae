"""Bad input gets an error that names the field, the value and the fix."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stackweights
from stackweights.core.limits import Limits
from stackweights.fitting.options import FIELD_NAMES
from stackweights.fitting.request import parse_request
from support.simulated import simulate

SCORES, LABELS = simulate(60, 3, 2)
SQUARE, THREE = simulate(60, 3, 3)
TEXT = np.array(["ham", "spam"])[LABELS]


def replaced(values, index, value):
    changed = np.array(values, dtype=object)
    changed[index] = value
    return changed.tolist()


CASES = [
    ({"metrc": "f1"}, "metrc", ["Did you mean 'metric'"]),
    ({"random_state": 1}, "random_state", ["Did you mean 'seed'"]),
    ({"labels": "target"}, "labels", ["'target'", "not the name of a column"]),
    ({"groups": "patient"}, "groups", ["'patient'", "not the name of a column"]),
    ({"folds": 5}, "folds", ["5", "each row's fold"]),
    ({"scores": ["oof_rf.csv"]}, "scores", ["'oof_rf.csv'", "Load it"]),
    (
        {"scores": {"a": pd.Series(SCORES[:, 0, 1]), "b": pd.Series(SCORES[:, 1, 1])[::-1]}},
        "scores",
        ["model 'a' and model 'b'", "different orders"],
    ),
    (
        {"scores": pd.DataFrame(SCORES[:, :, 1])[::-1], "labels": pd.Series(LABELS)},
        "scores",
        ["'labels' and 'scores'", "different orders"],
    ),
    (
        {"scores": replaced(SCORES[:, :, 1], (7, 0), 90), "score_types": "probability"},
        "scores",
        ["row 7 has the score 90"],
    ),
    ({"labels": None}, "labels", ["missing"]),
    ({"method": "gredy"}, "method", ["'gredy'", "'greedy'"]),
    ({"method": {"name": "equal", "rounds": 3}}, "method.rounds", ["'rounds'"]),
    ({"metric": "recall_at_fpr"}, "metric.fpr", ["fpr"]),
    ({"labels": replaced(LABELS, 17, 5), "classes": [0, 1]}, "labels", ["Label 5", "row 17"]),
    ({"labels": replaced(LABELS, 4, None)}, "labels", ["null", "row 4"]),
    ({"labels": replaced(LABELS, 4, "1")}, "labels", ["'1'", "row 4"]),
    ({"labels": replaced(LABELS, 4, 0.37)}, "labels", ["0.37", "row 4"]),
    ({"labels": replaced(TEXT, 4, "a\0")}, "labels", ["NUL"]),
    ({"labels": [1] * 60}, "labels", ["one class"]),
    ({"labels": LABELS[:59]}, "labels", ["60", "59"]),
    ({"classes": [0, 0]}, "classes", ["more than once"]),
    ({"classes": ["1", "1.0"]}, "labels", ["not in 'classes'"]),
    ({"positive_class": 7}, "positive_class", ["7", "0, 1"]),
    ({"scores": SQUARE, "labels": TEXT}, "classes", ["3 columns", "2 classes"]),
    ({"scores": SQUARE, "labels": LABELS + 1}, "classes", ["3 columns"]),
    ({"labels": THREE}, "scores", ["2 scores", "3 classes"]),
    ({"scores": SQUARE.transpose(0, 2, 1), "labels": THREE}, "layout", ["sample_class_model"]),
    ({"scores": SCORES.transpose(0, 2, 1)}, "classes", ["'layout'"]),
    ({"scores": SCORES.transpose(1, 0, 2)}, "labels", ["model_sample_class"]),
    ({"scores": SQUARE.reshape(60, 9), "labels": THREE}, "scores", ["sample_flat"]),
    ({"scores": SCORES[:, :, 0], "labels": TEXT}, "positive_class", ["'ham'", "3 of 3"]),
    ({"scores": replaced(SCORES, (17, 1, 0), np.nan)}, "scores", ["'model_1'", "NaN", "row 17"]),
    ({"scores": replaced(SCORES, (17, 1, 0), None)}, "scores", ["'model_1'", "null", "row 17"]),
    ({"scores": replaced(SCORES, (17, 1, 0), "NA")}, "scores", ["'model_1'", "row 17"]),
    ({"scores": replaced(SCORES, (0, 2, 1), np.inf)}, "scores", ["'model_2'", "infinity", "row 0"]),
    ({"scores": replaced(SCORES, (3, 2, 1), 1e300)}, "scores", ["'model_2'", "row 3"]),
    ({"scores": replaced(SCORES, (3, 2, 1), "high")}, "scores", ["'high'", "row 3"]),
    ({"scores": [*SCORES[:59].tolist(), [[0.5, 0.5]]]}, "scores", ["[59] has 1", "has 3"]),
    ({"scores": {"a": SCORES[:, 0], "b": SCORES[:50, 1]}}, "scores", ["'b'", "50", "60"]),
    ({"scores": {"a": replaced(TEXT, 9, "egg")}, "labels": TEXT}, "scores", ["'egg'", "row 9"]),
    ({"scores": {"a": {0: np.log(SQUARE[:, 0, 0]), 1: SQUARE[:, 0, 1]}}, "labels": THREE},
     "scores", ["'a'", "class 2"]),
    ({"scores": pd.DataFrame({"a": SCORES[:, 0, 1]})[::-1], "labels": pd.Series(LABELS)},
     "scores", ["index"]),
    ({"scores": 5 * SCORES, "score_types": {"model_0": "probability"}}, "scores", ["'model_0'"]),
    ({"score_types": {"model0": "margin"}}, "score_types", ["Did you mean 'model_0'"]),
    ({"models": ["a", "b"]}, "models", ["3", "2"]),
    ({"models": ["a", "b", "a"]}, "models", ["'a'", "3", "2"]),
    ({"sample_weight": [1] * 59}, "sample_weight", ["59", "60"]),
    ({"sample_weight": replaced([1] * 60, 8, -2)}, "sample_weight", ["-2", "row 8"]),
    ({"sample_weight": [0] * 60}, "sample_weight", ["zero"]),
    ({"sample_weight": LABELS}, "labels", ["one class", "sample_weight"]),
    ({"groups": [1] * 10}, "groups", ["10", "60"]),
    ({"time": ["31/12/2024"] * 60}, "time", ["'31/12/2024'", "ISO 8601"]),
    ({"max_models": 0}, "max_models", ["0", "at least 1"]),
    ({"max_models": 2, "method": "median"}, "max_models", ["every model"]),
    ({"max_cost": 1}, "costs", ["'model_0'"]),
    ({"costs": [3, 4, 5], "max_cost": 1}, "max_cost", ["costs 3"]),
    ({"orderings": [{"better": "model_0", "worse": "x"}]}, "orderings[0].worse", ["'x'"]),
    ({"meta": {"n_samples": float("nan")}}, "meta.n_samples", ["nan"]),
    ({"features": np.ones((2, 3)), "method": "equal"}, "features", ["2", "60"]),
    ({"scores": np.ma.masked_greater(SCORES, 0.9)}, "scores", ["NaN"]),
    ({"scores": {f"rf_{k}": SQUARE[:, 0, k] for k in range(3)}}, "classes", ["'rf_2'"]),
    ({"seed": -1}, "seed", ["-1"]),
]  # fmt: skip


@pytest.mark.parametrize(("fields", "field", "words"), CASES)
def test_the_error_names_the_field_and_the_value(fields, field, words):
    with pytest.raises(stackweights.InputError) as caught:
        stackweights.fit(**{"scores": SCORES, "labels": LABELS, **fields})
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.field == field
    assert [word for word in words if word not in error.message] == []


def test_an_error_never_echoes_a_long_value():
    with pytest.raises(stackweights.InputError) as caught:
        stackweights.fit(SCORES, LABELS, method="x" * 100_000)
    assert len(caught.value.message) < 400


def test_limits_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("STACKWEIGHTS_MAX_CELLS", "100")
    with pytest.raises(stackweights.LimitError, match=r"360 scores.*STACKWEIGHTS_MAX_CELLS"):
        stackweights.fit(SCORES, LABELS)


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 3)
    | st.sampled_from([10**400, 0.5, 1e308, float("nan"), "", "a", "model_0", "auto", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "a", "model_0", "0", "1", "better"]), inner)
    ),
    max_leaves=10,
)


# Every value of ANY_JSON that these fields must take. They must refuse all others.
VALID = {
    "prior": lambda value: isinstance(value, bool),
    "evaluate": lambda value: isinstance(value, bool),
    "store": lambda value: isinstance(value, bool),
    "seed": lambda value: type(value) is int and 0 <= value < 4,
    "max_models": lambda value: type(value) is int and 1 <= value < 4,
    "name": lambda value: value in ("a", "model_0", "auto"),
    "method": lambda value: value in ("auto", {"name": "auto"}, {"name": ["auto"]}),
    "positive_class": lambda value: type(value) in (int, bool) and value in (0, 1),
    "layout": lambda value: False,
    "problem": lambda value: False,
}


def outcome(action):
    """What the action returns, or the error with which it refuses."""
    try:
        return action()
    except stackweights.InputError as error:
        return error


def assert_is_helpful(error):
    assert error.field
    assert error.message.endswith((".", "?"))
    assert "«" not in error.message
    json.dumps(error.to_dict(), ensure_ascii=False).encode()


@settings(max_examples=600)
@given(st.sampled_from(FIELD_NAMES), ANY_JSON)
def test_a_valid_value_is_taken_and_any_other_is_refused_helpfully(field, value):
    body = {"scores": [[0.1, 0.3], [0.8, 0.6]], "labels": [0, 1], field: value}
    found = outcome(lambda: parse_request(body, Limits()))
    is_refused = isinstance(found, stackweights.InputError)
    if is_refused:
        assert_is_helpful(found)
    else:
        assert np.isfinite(found.data.scores).all()
    unboxed = value[0] if isinstance(value, list) and len(value) == 1 else value
    if value in (None, {}):
        assert is_refused == (field in ("scores", "labels"))
    elif field in VALID and unboxed is not None and not isinstance(unboxed, list):
        assert is_refused != VALID[field](unboxed)


@pytest.fixture(scope="module")
def documents():
    methods = ("auto", "type2", "greedy")
    return [stackweights.fit(SCORES, LABELS, method=m).combiner.to_dict() for m in methods]


@settings(max_examples=300)
@given(data=st.data(), value=ANY_JSON)
def test_damage_to_a_combiner_is_harmless_or_refused_helpfully(documents, data, value):
    document = data.draw(st.sampled_from(documents))
    key = data.draw(st.sampled_from(["scores", *document]))
    damaged, scores = {**document, key: value}, value if key == "scores" else SCORES
    found = outcome(lambda: stackweights.Combiner.from_dict(damaged).predict_proba(scores))
    if isinstance(found, stackweights.InputError):
        assert key != "required_models"  # It is only for people to read.
        assert_is_helpful(found)
    else:
        np.testing.assert_allclose(found.sum(axis=1), 1)
