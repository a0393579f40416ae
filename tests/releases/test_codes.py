"""The codes of errors and warnings about input, each from an input that earns it."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

import stackweights

RNG = np.random.default_rng(0)
ROWS = np.arange(200)
Y = ROWS % 2
A, B = 1 / (1 + np.exp(1 - 2 * Y + RNG.normal(size=(2, 200))))
WORDS = np.array(["ham", "spam"])[Y]
Y3 = ROWS % 3
POWERS = np.exp(2 * np.eye(3)[Y3, None] + RNG.normal(size=(200, 3, 3)))
P3 = POWERS / POWERS.sum(axis=2, keepdims=True)
NOISE = RNG.random((200, 2))
ANIMALS = np.array(["cat", "dog", "fox"])[Y3]
TWO_ANIMALS = {"cat": P3[:, 0, 0], "dog": P3[:, 0, 1]}
NEGATIVE = {"A": {"shape": [8, 1], "rows": [0], "cols": [0], "values": [1]}, "b": [-1] * 8}


def replaced(values, value, rows=17):
    changed = np.array(values, dtype=float if isinstance(value, float) else object)
    changed[rows] = value
    return changed


def beside_a(values):
    return {"scores": {"a": A, "b": values}}


def fit(**fields):
    usual = {"scores": {"a": A, "b": B}, "labels": Y, "method": "equal", "evaluate": False}
    return stackweights.fit(**usual | fields)


def code_raised(call, *arguments, **keywords):
    with pytest.raises(stackweights.InputError) as raised:
        call(*arguments, **keywords)
    return raised.value.code


def codes(warnings):
    return [warning["code"] for warning in warnings]


FIT_ERRORS = {
    "all_weights_zero": {"method": {"name": "type1", "penalty": "l1", "lambda": 1e3}},
    "ambiguous_layout": {"scores": [P3[0], P3[1], P3[2]], "labels": [0, 1, 2]},
    "axes_swapped": {"scores": P3.transpose(0, 2, 1), "labels": Y3},
    "class_count_mismatch": {"scores": P3[:, :2], "labels": ROWS % 4},
    "classes_needed": {"scores": P3[:, :2], "labels": WORDS},
    "index_mismatch": {"scores": {"a": pd.Series(A), "b": pd.Series(B)[::-1]}},
    "infeasible_tying": {
        "method": {"name": "linear", "tying": NEGATIVE, "constraint": "nonnegative", "lambda": 1}
    },
    "invalid_label": {"labels": replaced(Y, 2.0**70)},
    "invalid_shape": {"scores": np.zeros((200, 2, 2, 2))},
    "invalid_time": {"time": ["soon"] * 200},
    "invalid_value": {"method": "gredy"},
    "invalid_weight": {"sample_weight": replaced(np.ones(200), -1.0)},
    "length_mismatch": {"labels": Y[:-1]},
    "missing_class_column": {"scores": {"a": {"cat": A - 2, "dog": B - 2}}, "labels": ANIMALS},
    "missing_field": {"metric": "recall_at_fpr"},
    "missing_value": {"labels": replaced(Y, None)},
    "mixed_labels": {"labels": replaced(Y, "spam")},
    "non_finite_score": beside_a(replaced(B, np.nan)),
    "not_a_number": {"sample_weight": replaced(np.ones(200), "heavy")},
    "one_class": {"labels": np.ones(200, dtype=int)},
    "ragged_scores": {"scores": [[0.1, 0.2]] * 199 + [[0.3]]},
    "repeated_class": {"classes": [0, 1, 1]},
    "repeated_model": {"scores": np.column_stack([A, B]), "models": ["a", "a"]},
    "score_out_of_range": beside_a(replaced(B, 1e300)),
    "too_large_for_general_solver": {
        "scores": RNG.random((200, 1300)),
        "method": {"name": "type3", "penalty": "l1"},
    },
    "unknown_class": {"scores": {"a": TWO_ANIMALS}, "classes": [0, 1]},
    "unknown_field": {"colour": "red"},
    "unknown_label": {"classes": [0, 2]},
    "unknown_meta_feature": {"meta": {"colour": 1}},
    "unknown_model": {"score_types": {"c": "margin"}},
    "wrong_positive_class": {"scores": {"a": 1 - A, "b": 1 - B}, "labels": WORDS},
}
FIT_WARNINGS = {
    "axes_swapped": {"scores": np.log(POWERS).transpose(0, 2, 1), "labels": Y3},
    "class_order": {"scores": P3[:, :2, [1, 2, 0]], "labels": Y3},
    "constant_model": beside_a(np.full(200, 0.5)),
    "duplicate_models": beside_a(A),
    "empty_class": {"scores": P3[:, :2], "labels": Y, "classes": [0, 1, 2]},
    "in_sample_scores": beside_a(0.01 + 0.98 * Y),
    "inverted_model": beside_a(1 - B),
    "lambda1_too_large": {"scores": NOISE, "method": {"name": "lpboost", "lambda1": 100}},
    "missing_class_column": {"scores": {"a": TWO_ANIMALS, "b": P3[:, 1]}, "labels": ANIMALS},
    "no_margin": {"scores": {"a": 1 - A, "b": 1 - B}, "method": "lpboost"},
    "no_orderings": {"method": "ensemsp", "prior": False},
    "no_signal": {"scores": NOISE, "evaluate": True},
    "not_cross_validated": {"scores": {"a": A[:4]}, "labels": Y[:4], "method": "type1"},
    "off_centre_margins": {**beside_a(5 + 2 * Y + RNG.normal(size=200)), "method": "vote"},
    "orderings_ignored": {"orderings": [{"better": "a", "worse": "b"}]},
    "positive_class_implied": {"labels": WORDS},
    "rare_class": {"scores": P3[:, :2], "labels": replaced(Y, 2)},
    "rows_skipped": {"scores": replaced(np.column_stack([A, B]), np.nan, slice(20))},
    "score_type_uncertain": beside_a(replaced(B, 1.5)),
    "too_few_rows": {"scores": {"a": A[:4]}, "labels": Y[:4], "evaluate": True},
    "uneven_classes": {"labels": ROWS % 50 == 1, "metric": "accuracy"},
    "uneven_weights": {"sample_weight": replaced(np.ones(200), 1e3)},
}


@pytest.mark.parametrize("code", FIT_ERRORS)
def test_errors_of_a_fit(code):
    assert code_raised(fit, **FIT_ERRORS[code]) == code


@pytest.mark.parametrize("code", FIT_WARNINGS)
def test_warnings_of_a_fit(code):
    assert code in [notice.code for notice in fit(**FIT_WARNINGS[code]).warnings]


def test_errors_of_a_combiner(tmp_path):
    combiner = fit().combiner
    assert code_raised(combiner.predict, {"a": A}) == "missing_model"
    assert code_raised(combiner.predict, {"a": A, "b": replaced(B, np.nan)}) == "non_finite_score"
    empty = combiner.to_dict() | {"kind": "linear", "weights": [0, 0]}
    assert code_raised(stackweights.Combiner.from_dict, empty) == "invalid_combiner"
    (tmp_path / "cut.json").write_text("{")
    assert code_raised(stackweights.Combiner.load, tmp_path / "cut.json") == "invalid_json"


def test_errors_of_a_stack():
    no_classifier = stackweights.StackedClassifier([("scaler", StandardScaler())])
    assert code_raised(no_classifier.fit, NOISE, Y) == "invalid_estimator"
    stack = stackweights.StackedClassifier([("nb", GaussianNB())])
    assert code_raised(stack.fit, NOISE[:2], Y[:2]) == "too_few_rows"


def table(rows=ROWS, **columns):
    return pd.DataFrame({"id": ROWS, "target": Y, **columns}).iloc[rows].to_csv(index=False)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def upload(http, *contents, **form):
    files = [("files", (f"model{number}", content)) for number, content in enumerate(contents)]
    return http.post("/fit-weights", files=files, data={"method": "equal", **form}).json()


FILE_ERRORS = {
    "ambiguous_labels": [table(a=A, b=B, truth=1 - Y)],
    "damaged_file": [npy(A)[:-8], table()],
    "empty_file": [""],
    "id_mismatch": [table(a=A), table(ROWS[:150], b=B)],
    "invalid_array": [npy(A.astype(complex)), table()],
    "label_mismatch": [table(a=A), table(b=B, target=1 - Y)],
    "labels_not_found": [pd.DataFrame({"a": A, "b": B}).to_csv(index=False)],
    "missing_id": [table(a=A), table(b=B, id=replaced(ROWS, None))],
    "missing_label": [table(a=A, target=replaced(Y, None))],
    "pickled_array": [npy(A.astype(object)), table()],
    "ragged_row": [table(a=A).replace("\n17,", "\n17,1,1,")],
    "repeated_id": [table(a=A), table(b=B, id=replaced(ROWS, 16))],
    "scores_not_found": [table()],
    "unclosed_quote": [table(a=A).replace("\n17,", '\n"17,')],
    "unsupported_file": [pickle.dumps(A)],
}
FILE_WARNINGS = {
    "classes_by_position": [table(target=Y3 + 1, **{f"m_{k}": P3[:, 0, k] for k in range(3)})],
    "column_ignored": [table(a=A, b=B, visits=ROWS % 7)],
    "confidence_column": [table(prediction=1 * (A > 0.5), confidence=np.maximum(A, 1 - A))],
    "folds_differ": [table(a=A, fold=ROWS % 5), table(b=B, fold=ROWS // 40)],
    "joined_by_position": [table(a=A), pd.DataFrame({"b": B}).to_csv(index=False)],
    "label_column_guessed": [table(a=A, b=B, note="seen").replace("target", "spam")],
    "repeats_averaged": [table(a=A, repeat=1) + table(a=B, repeat=2).partition("\n")[2]],
}


@pytest.mark.parametrize("code", FILE_ERRORS)
def test_errors_of_files(http, code):
    assert upload(http, *FILE_ERRORS[code])["error"]["code"] == code


@pytest.mark.parametrize("code", FILE_WARNINGS)
def test_warnings_of_files(http, code):
    assert code in codes(upload(http, *FILE_WARNINGS[code])["warnings"])


def test_hard_labels(http):
    form = {"combiner": upload(http, table(a=A, b=B))["id"]}
    answer = http.post("/predict", files={"files": ("new.csv", table(a=A, b=Y))}, data=form)
    assert "hard_labels" in codes(answer.json()["warnings"])


def test_errors_of_file_options(http):
    assert upload(http, table(a=A), label_column="colour")["error"]["code"] == "unknown_column"
    assert upload(http, table(a=A), scores="[1]")["error"]["code"] == "repeated_field"
    not_ascii = table(é=A).encode()
    assert upload(http, not_ascii, encoding="ascii")["error"]["code"] == "invalid_encoding"


@pytest.mark.parametrize(
    ("code", "question"),
    [
        ("no_meta_features", {"algorithms": ["rf", "svm"]}),
        ("one_algorithm", {"algorithms": ["rf"]}),
        ("unknown_algorithm", {"algorithms": ["rf", "svm", "tea_leaves"]}),
        ("unknown_task", {"exclude": ["no_such_task"]}),
    ],
)
def test_warnings_of_soi(code, question):
    assert code in codes(stackweights.soi(**question)["warnings"])


def test_codes_of_tasks(http):
    def put(**task):
        return http.put("/tasks/coded", json=task).json()

    results = {"rf": 0.9, "svm": 0.8}
    assert put(results={"rf": 0.9})["error"]["code"] == "no_comparison"
    circle = [{"better": "rf", "worse": "svm"}, {"better": "svm", "worse": "rf"}]
    assert put(orderings=circle)["error"]["code"] == "contradictory_orderings"
    assert "assumed_direction" in codes(put(results=results, metric="merit")["warnings"])
    upside_down = put(results=results, metric="accuracy", higher_is_better=False)
    assert "unusual_direction" in codes(upside_down["warnings"])
