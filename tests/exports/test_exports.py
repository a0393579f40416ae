"""Every formula, at awkward sizes and on awkward scores, in every runtime."""

import ast
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackweights.combiner.combiner import Combiner
from stackweights.core.errors import InputError
from stackweights.core.probabilities import softmax
from stackweights.exports import export_combiner
from stackweights.formulas.rule import RULES
from support import runtimes

FORMULAS = ("type1", "type2", "type3", *RULES, "blend", "sharp_blend")
MIXED_TYPES = ("probability", "margin", "vote", "percent", "probability", "margin")
AWKWARD = ["<script>", "a'; --", "$x^2$", "=1+1", 'b"); DROP TABLE scores; --', "{0}%s\\", "é:x"]


def make_combiner(formula, types, n_classes, *, unused=(), calibrated=True, seed=0, **fields):
    rng, n_models = np.random.default_rng(seed), len(types)
    used = ~np.isin(np.arange(n_models), unused)

    def table():
        return rng.uniform(0.1, 1, (n_models, n_classes)) * used[:, None] / n_models**0.5

    def offsets():
        return rng.normal(scale=0.2, size=n_classes).tolist()

    document = {"kind": "rule", "rule": formula, "weights": (used / used.sum()).tolist()}
    if formula.startswith("type"):
        full = np.array([table() - table() for _ in range(n_classes)])
        weights = {"type1": full[0, :, 0], "type2": full[0], "type3": full}[formula]
        document = {"kind": "linear", "weights": weights.tolist()}
    if formula.endswith("blend"):
        # Exponents of 100 take the powers out of the range of a double.
        exponents = rng.uniform(0.5, 100 if formula == "sharp_blend" else 2, n_models).tolist()
        pool = {"weights": table()[:, 0].tolist(), "exponents": exponents, "floor": 1e-4}
        is_crossed = n_models * n_classes**2 < 100
        weights = np.array([table() - table() for _ in range(n_classes)]) if is_crossed else table()
        correction = {"weights": weights.tolist(), "floor": 0.1}
        components = [
            {"share": 0.3, "linear_pool": pool | {"power": 1.3}},
            {"share": 0.3, "linear_pool": pool | {"power": 0.8}, "log_pool": correction},
            {"share": 0.2, "linear_pool": pool | {"exponents": [1] * n_models, "power": 1}},
            {"share": 0.1, "log_pool": {"weights": table().tolist(), "floor": 1e-4}},
            {"share": 0.1},
        ]
        document = {"kind": "blend", "components": [c | {"offsets": offsets()} for c in components]}
    elif calibrated:
        document["calibration"] = {"scale": 1.7, "offsets": offsets()}
    models = fields.pop("models", [f"m{j}" for j in range(n_models)])
    document |= {
        "format": 1,
        "models": models,
        "classes": [f"c{k}" for k in range(n_classes)],
        "score_types": dict(zip(models, types, strict=True)),
        "margin_scales": rng.uniform(0.5, 2, n_models).tolist(),
    }
    if not calibrated:
        document["score_offsets"] = [offsets() for _ in models]
    return Combiner.from_dict(document | fields)


def make_scores(combiner, n_rows=60):
    """A third of the rows are coarse, so they tie, and a third are sure enough to underflow."""
    rng, n_classes = np.random.default_rng(1), len(combiner.classes)
    logits = rng.normal(size=(n_rows, len(combiner.models), n_classes))
    logits[1::3] *= 500
    logits[2::3] = logits[2::3].round()
    scores = softmax(logits)
    if n_classes == 2:
        scores[..., 1 - combiner._recipe.target.positive] = (
            1 - scores[..., combiner._recipe.target.positive]
        )
    else:
        scores[0] = 0
        scores[3, :, :2] = 5e-324, -1e-4
    for j, kind in enumerate(combiner.score_types):
        if kind == "margin":
            scores[:, j] = logits[:, j]
        elif kind == "vote":
            scores[:, j] = np.eye(n_classes)[logits[:, j].argmax(axis=1)]
        elif kind == "percent":
            scores[:, j] *= 100
    scores[:, ~combiner._recipe.formula.used()] = np.nan
    return scores


@pytest.fixture(params=["onnx", "python", "sqlite", "postgres"])
def run(request):
    def run_export(combiner, scores, columns=None):
        if request.param == "onnx":
            return runtimes.run_onnx(export_combiner(combiner, "onnx"), scores)
        if request.param == "python":
            return runtimes.run_python(export_combiner(combiner, "python"), scores)
        query = export_combiner(combiner, "sql")
        columns = columns or runtimes.score_columns(combiner.to_dict(), scores)
        if request.param == "sqlite":
            return runtimes.predictions(runtimes.query_sqlite(query, columns))
        url = request.getfixturevalue("export_database")
        return runtimes.predictions(runtimes.query_postgres(url, query, columns))

    return run_export


def assert_matches(run, combiner, scores, columns=None):
    labels, probabilities = run(combiner, scores, columns)
    expected_labels, expected = combiner.predict_with_proba(scores)
    np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-9, equal_nan=False)
    assert labels == expected_labels.tolist()
    assert len(set(labels)) > 1


@pytest.mark.parametrize(("n_classes", "calibrated"), [(2, False), (3, True), (6, False)])
@pytest.mark.parametrize("formula", FORMULAS)
def test_formula_on_mixed_score_types(run, formula, n_classes, calibrated):
    unused = [4] if calibrated else []
    combiner = make_combiner(formula, MIXED_TYPES, n_classes, unused=unused, calibrated=calibrated)
    assert_matches(run, combiner, make_scores(combiner))


@pytest.mark.parametrize("types", [["probability"], ["margin"] * 2, ["vote"] * 4])
@pytest.mark.parametrize("formula", FORMULAS)
def test_formula_on_one_score_type(run, formula, types):
    combiner = make_combiner(formula, types, 4, calibrated=False)
    assert_matches(run, combiner, make_scores(combiner))


@pytest.mark.parametrize("formula", ["type2", "vote", "blend"])
@pytest.mark.parametrize(
    ("n_classes", "fields"),
    [
        (2, {"decision": {"rule": "threshold", "threshold": 0.5}}),
        (2, {"decision": {"rule": "threshold", "threshold": 0.3}, "positive_class": "c0"}),
        (2, {"positive_class": "c0"}),
        (3, {"decision": {"rule": "offsets", "offsets": [0.9, 0.0, -0.4]}}),
    ],
)
def test_decision_rules(run, formula, n_classes, fields):
    combiner = make_combiner(formula, MIXED_TYPES, n_classes, calibrated=False, **fields)
    assert_matches(run, combiner, make_scores(combiner))


@pytest.mark.parametrize(
    ("formula", "n_models", "n_classes"),
    [
        ("blend", 400, 2),
        ("median", 300, 3),
        ("blend", 8, 100),
        ("blend", 9, 100),
        ("vote", 40, 26),
        ("type3", 270, 3),
    ],
)
def test_many_models_and_classes(run, formula, n_models, n_classes):
    types = np.resize(MIXED_TYPES, n_models).tolist()
    combiner = make_combiner(formula, types, n_classes, calibrated=False)
    assert_matches(run, combiner, make_scores(combiner, n_rows=9))


@pytest.mark.parametrize("classes", [[False, True], [-1, 1], [1.0, 0.0], [2**62, 0]])
def test_classes_keep_their_type(run, classes):
    combiner = make_combiner("mean", ["probability"] * 2, 2, calibrated=False, classes=classes)
    assert_matches(run, combiner, make_scores(combiner))


def test_awkward_names_stay_text(run):
    types = ["probability"] * len(AWKWARD)
    combiner = make_combiner("blend", types, len(AWKWARD), models=AWKWARD, classes=AWKWARD)
    assert_matches(run, combiner, make_scores(combiner))


def test_names_that_are_no_distinct_identifiers(run):
    models = ["id", "RF", "rf", "x\n'''\"\"\"", "é" * 40 + "a", "é" * 40 + "b"]
    names = ["id_2", "RF", "rf_2", "x_'''\"\"\"", "é" * 31, "é" * 30 + "_2"]
    combiner = make_combiner("type2", ["probability"] * 6, 2, models=models, classes=["\n", "\r"])
    scores = make_scores(combiner)
    assert_matches(run, combiner, scores, dict(zip(names, scores[..., 1].T.tolist(), strict=True)))


@given(
    st.lists(
        st.text("aA1'\"\\{}$%;-\n\r\u2028é😀 ", min_size=1), min_size=2, max_size=2, unique=True
    )
)
def test_any_class_names_come_back(names):
    combiner = make_combiner("mean", ["probability"], 2, calibrated=False, classes=names)
    result = runtimes.query_sqlite(export_combiner(combiner, "sql"), {"m0": [0.1, 0.9]})
    module = export_combiner(combiner, "python")
    assert runtimes.predictions(result)[0] == names
    assert runtimes.run_python(module, {"m0": [0.1, 0.9]})[0] == names


@pytest.mark.parametrize("missing", [None, np.nan, np.inf])
@pytest.mark.parametrize("formula", ["type1", "vote", "max", "blend"])
def test_a_missing_score_gives_no_prediction(export_database, formula, missing):
    combiner = make_combiner(formula, ["probability", "margin"], 2)
    query, columns = export_combiner(combiner, "sql"), {"m0": [missing, 0.2], "m1": [1.0, 1.0]}
    scores = np.array([[[0.5, missing], [-0.5, 0.5]], [[0.8, 0.2], [-0.5, 0.5]]], dtype=float)
    for names, rows in (
        runtimes.query_sqlite(query, columns),
        runtimes.query_postgres(export_database, query, columns),
    ):
        assert names == ["id", "label", "probability_c0", "probability_c1"]
        assert rows[0] == (0, None, None, None)
        assert None not in rows[1]
    probabilities = runtimes.run_onnx(export_combiner(combiner, "onnx"), scores)[1]
    assert np.isnan(probabilities).tolist() == [[True, True], [False, False]]
    with pytest.raises(ValueError, match="'m0' has a score that is missing"):
        runtimes.run_python(export_combiner(combiner, "python"), scores)


def test_sqlite_refuses_a_table_without_a_required_column():
    query = export_combiner(make_combiner("mean", ["probability"] * 2, 2), "sql")
    with pytest.raises(runtimes.sqlite3.OperationalError, match=r"no such column: scores\.m1"):
        runtimes.query_sqlite(query, {"m0": [0.5]})


def test_a_combiner_too_wide_for_sql_is_refused():
    with pytest.raises(InputError, match=r"900 models and 2 classes need .* 'max_models'"):
        export_combiner(make_combiner("mean", ["probability"] * 900, 2), "sql")


@pytest.mark.parametrize("positive_class", ["c0", "c1"])
def test_python_takes_scores_by_name_as_predict_does(positive_class):
    combiner = make_combiner("type2", MIXED_TYPES, 2, unused=[4], positive_class=positive_class)
    scores = {
        "m5": [[0.3, 2.0], [1.0, -4.0]],
        "m0": [0.2, 0.9],
        "m1": [-3.0, 1.0],
        "m2": ["c1", "c0"],
        "m3": [15, 80],
    }
    labels, probabilities = runtimes.run_python(export_combiner(combiner, "python"), scores)
    np.testing.assert_allclose(probabilities, combiner.predict_proba(scores), rtol=0, atol=1e-12)
    assert labels == combiner.predict(scores).tolist()


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"m0": [[1, 0, 0]]}, r"scores of the models \['m1'\]"),
        ({"m0": [[1, 0]], "m1": ["c0"]}, "'m0' needs 3 scores a row"),
        ({"m0": [[1, 0, 0]], "m1": ["dog"]}, "'m1' needs a score for each class, or votes"),
        (np.ones((4, 3, 2)), "scores of 2 models"),
    ],
)
def test_python_refuses_scores_that_do_not_fit(scores, message):
    module = export_combiner(make_combiner("mean", ["probability", "vote"], 3), "python")
    with pytest.raises(ValueError, match=message):
        runtimes.run_python(module, scores)


def test_python_matches_a_frame_s_columns_to_the_classes():
    combiner = make_combiner("blend", ["probability"] * 2, 3)
    scores = make_scores(combiner)
    predict = runtimes.load_python(export_combiner(combiner, "python"))["predict_proba"]
    backwards = pd.DataFrame(scores[:, 0, ::-1], columns=["c2", "c1", "c0"])
    found = predict({"m0": backwards, "m1": pd.DataFrame(scores[:, 1])})
    np.testing.assert_allclose(found, combiner.predict_proba(scores), atol=1e-9)
    with pytest.raises(ValueError, match=r"'m0' has columns \['c2x', 'c1x', 'c0x'\]"):
        predict({"m0": backwards.add_suffix("x"), "m1": scores[:, 1]})


def test_python_imports_only_numpy():
    tree = ast.parse(export_combiner(make_combiner("blend", MIXED_TYPES, 3), "python"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [ast.unparse(node) for node in imports] == ["import numpy as np"]


def test_json_is_the_combiner():
    combiner = make_combiner("blend", MIXED_TYPES, 3)
    assert Combiner.from_dict(json.loads(export_combiner(combiner, "json"))) == combiner


def test_an_unknown_format_names_the_nearest():
    with pytest.raises(InputError, match="'onnx'") as refusal:
        export_combiner(make_combiner("mean", ["probability"], 2), "onx")
    assert refusal.value.field == "format"
