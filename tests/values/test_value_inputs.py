import numpy as np
import pandas as pd
import polars as pl
import pytest

import stackweights
from stackweights import InputError
from support.problems import MODELS, example

FIT, QUANTILES = example("regression"), example("quantile")
X, Y, Q, LEVELS = FIT["scores"], FIT["labels"], QUANTILES["scores"], QUANTILES["levels"]
RNG = np.random.default_rng(0)
RATES = RNG.gamma(2, 2, 300)
COUNTS, PREDICTED_COUNTS = RNG.poisson(RATES), RATES[:, None] * RNG.lognormal(0, 0.2, (300, 4))
METHODS = ["auto", "equal", "median", "best_single", "greedy", "linear", "ensemsp"]


def fit(scores=X, labels=Y, **options):
    return stackweights.fit(scores, labels, **{"evaluate": False} | options)


def warned(result):
    return {notice.code: notice.message for notice in result.warnings}


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def flat(pattern, levels):
    places = [(j, k) for j in range(4) for k in range(3)]
    return {pattern(MODELS[j], levels[k]): Q[:, j, k] for j, k in reversed(places)}


@pytest.mark.parametrize(
    ("scores", "layout"),
    [
        (X.tolist(), None),
        (X[:, :, None], None),
        (X[:, :, None].tolist(), None),
        (list(X.T), None),
        (X.T, "model_sample_class"),
        (pd.DataFrame(X, columns=MODELS), None),
        (pl.DataFrame(X, schema=MODELS), None),
        (pd.DataFrame(X, columns=MODELS).to_dict("records"), None),
    ],
)
def test_every_form_of_a_regression_is_the_same(scores, layout):
    expected = fit(models=MODELS).combiner
    found = fit(scores, pd.Series(Y), models=MODELS, layout=layout).combiner
    np.testing.assert_array_equal(found.predict(X), expected.predict(X))
    np.testing.assert_array_equal(expected.predict(scores, layout=layout), expected.predict(X))


@pytest.mark.parametrize(
    ("scores", "layout"),
    [
        (Q.tolist(), None),
        (list(Q.swapaxes(0, 1)), None),
        (Q.swapaxes(1, 2), "sample_class_model"),
        (Q.reshape(300, 12), "sample_flat"),
        (Q[:, :, ::-1], None),
        ({m: pd.DataFrame(Q[:, j], columns=LEVELS) for j, m in enumerate(MODELS)}, None),
        (pd.DataFrame(flat("{}_{}".format, LEVELS)), None),
        (pd.DataFrame(flat("{}.q{}".format, [10, 50, 90])), None),
        (pd.DataFrame(flat(lambda *pair: pair, LEVELS)), None),
    ],
)
def test_every_form_of_quantiles_is_the_same(scores, layout):
    expected = fit(Q, models=MODELS, levels=LEVELS).combiner
    found = fit(scores, models=MODELS, levels=np.float32(LEVELS), layout=layout).combiner
    np.testing.assert_array_equal(found.predict(Q), expected.predict(Q))
    np.testing.assert_array_equal(expected.predict(scores, layout=layout), expected.predict(Q))


def test_columns_can_name_the_levels():
    assert fit(flat("{}_p{}".format, [10, 50, 90]), metric="wis").combiner.levels == tuple(LEVELS)


@pytest.mark.parametrize(
    ("scores", "labels", "options", "problem", "notice"),
    [
        (X, Y, {}, "regression", None),
        (X.astype(str).tolist(), Y.astype(str).tolist(), {}, "regression", "problem_implied"),
        (RNG.random((300, 2)), np.where(Y > 50, "1.5", "0.5"), {}, "classification", None),
        (Q, Y.round(), {"levels": LEVELS}, "quantile", None),
        (X, Y > 50, {"metric": "neg_mean_squared_error"}, "regression", None),
        (PREDICTED_COUNTS, COUNTS, {"metric": "mae"}, "regression", None),
        (PREDICTED_COUNTS, COUNTS, {}, "regression", "problem_implied"),
        (X * 1000, (Y * 1000).astype(int), {}, "regression", "problem_implied"),
        ((X * 1000).astype(int), (Y * 1000).astype(int), {}, "regression", "problem_implied"),
        (
            PREDICTED_COUNTS.round().clip(0, 7),
            COUNTS.clip(0, 7),
            {},
            "classification",
            "problem_uncertain",
        ),
        (RNG.integers(8, size=(300, 3)), COUNTS.clip(0, 7), {}, "classification", None),
        (X, (Y > 50).astype(int), {}, "classification", None),
    ],
)
def test_the_problem_is_settled_by_the_request(scores, labels, options, problem, notice):
    result = fit(scores, labels, **options)
    assert result.report["problem"] == problem
    assert [code for code in warned(result) if code.startswith("problem")] == [notice] * bool(
        notice
    )


@pytest.mark.parametrize(
    ("scores", "labels", "options", "words"),
    [
        (RNG.random((300, 4)), COUNTS % 3, {}, "set 'problem' to regression"),
        (X * 1000, COUNTS, {}, "set 'problem' to regression"),
        (Q, Y, {}, "'levels'"),
        (Q, Y, {"problem": "regression"}, "give their 'levels'"),
        (Q, Y, {"metric": "pinball"}, "'levels' is missing"),
        (Q, Y, {"levels": [10, 50, 90]}, "above 0 and below 1"),
        (Q, Y, {"levels": [0.9, 0.5, 0.1]}, "rising order"),
        (Q, Y, {"levels": [0.1, 0.9]}, "3 scores per row. There are 2 'levels'"),
        (X, Y, {"problem": "regression", "classes": [1, 2]}, "has none"),
        (X, Y, {"problem": "regression", "metric": "log_loss"}, "It is for"),
        (X, changed(Y, 5, np.inf), {}, "inf at row 5"),
        (X, changed(Y, 5, np.nan), {}, "null at row 5"),
        (X, ["a"] * 300, {"problem": "regression"}, "'a' at row 0"),
        (changed(X, (9, 2), np.nan), Y, {}, "'model_2' has NaN or null at row 9"),
        (changed(X, (9, 2), 1e200), Y, {}, "'model_2' has 1e\\+200 at row 9"),
        (X, changed(Y, 8, 0), {"metric": "mape", "sample_weight": np.arange(300) > 2}, "row 8"),
        (X, changed(Y, 8, -1), {"metric": "rmsle"}, "-1.0 at row 8"),
        (X, changed(Y, 8, -1), {"metric": "poisson"}, "-1.0 at row 8"),
    ],
)
def test_bad_input_is_refused_with_its_cause(scores, labels, options, words):
    with pytest.raises(InputError, match=words):
        fit(scores, labels, **options)


@pytest.mark.parametrize("n_models", [2, 3, 4])
@pytest.mark.parametrize("wild", [1031, -9999, 6e15])
def test_a_wild_score_in_the_fit_is_named_and_does_not_move_auto(n_models, wild):
    scores, labels = X[:, :n_models] / 40, Y / 40
    result = fit(changed(scores, (17, 0), wild), labels, models=MODELS[:n_models])
    assert f"'best' predicts {wild:g} at row 17" in warned(result)["wild_scores"]
    clean = fit(scores, labels).combiner.predict(scores)
    np.testing.assert_allclose(result.combiner.predict(scores), clean, atol=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_a_wild_score_at_prediction_is_named_and_leaves_auto_near_the_others(method):
    scores = Y[:, None] + np.random.default_rng(1).normal(size=(300, 3)) * [1, 5, 7]
    combiner = fit(scores / 40, Y / 40, method=method).combiner
    with pytest.warns(UserWarning, match="'model_0' predicts 1031 at row 0"):
        predicted = combiner.predict([[1031, 1.1, 1.3]])[0]
    assert method != "auto" or 1.0 < predicted < 1.4


@pytest.mark.parametrize("method", METHODS)
def test_a_model_that_is_constant_within_a_fold_leaves_a_finite_report(method):
    folds = np.arange(300) % 3
    options = {"metric": "spearman", "folds": folds, "method": method, "evaluate": True}
    result = fit(changed(X, (folds == 1, 0), 50), **options)
    assert result.report["held_out"]["combiner"]["spearman"] > 0.7
    assert np.isfinite(result.combiner.predict(X)).all()


@pytest.mark.parametrize("method", [*METHODS, {"name": "linear", "type": 2}])
def test_crossing_quantiles_are_sorted_and_the_result_never_crosses(method):
    crossed = changed(Q, np.s_[::3, 1], Q[::3, 1, ::-1])
    result = fit(crossed, models=MODELS, levels=LEVELS, method=method)
    assert "'good'" in warned(result)["crossing_quantiles"]
    expected = fit(Q, levels=LEVELS, method=method).combiner.predict(Q)
    np.testing.assert_allclose(result.combiner.predict(crossed), expected)
    assert (np.diff(result.combiner.predict(RNG.normal(50, 30, Q.shape))) >= 0).all()


@pytest.mark.parametrize(
    ("scores", "labels", "words"),
    [
        (np.log1p(X), Y, "'model_3' seems to predict log1p"),
        (np.column_stack([X, np.log1p(X[:, 0])]), Y, "Model 'model_4' seems to predict log1p"),
        (np.log1p(PREDICTED_COUNTS), COUNTS + 0.01, "seems to predict log1p"),
        (X, np.log1p(Y), "whose log1p or log is in 'labels'"),
        ((X - 50) / 80, Y, "in another unit"),
    ],
)
def test_predictions_on_another_scale_are_named_with_the_likely_cause(scores, labels, words):
    assert words in warned(fit(scores, labels))["scale_mismatch"]


@pytest.mark.parametrize("fields", [FIT, QUANTILES, FIT | {"scores": X - 50, "labels": Y - 50}])
def test_a_fold_left_at_zero_is_named_and_taken_as_gaps(fields):
    fold = np.arange(300) % 5 == 0
    result = fit(**fields | {"scores": changed(fields["scores"], (fold, 0), 0)}, method="greedy")
    assert "'best' scores exactly 0 in 60 rows" in warned(result)["empty_scores"]
    assert result.combiner.weights[0] > 0.25


def test_zeros_that_a_model_means_get_no_warning():
    assert not fit(np.maximum(PREDICTED_COUNTS - 2, 0), COUNTS, problem="regression").warnings
    assert not fit(np.maximum(X - 45, 0), Y - 45).warnings


def test_ordinary_predictions_get_no_warning():
    assert not fit(PREDICTED_COUNTS, COUNTS, problem="regression").warnings
    assert not fit(Q, levels=LEVELS).warnings


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metric", ["rmsle", "poisson"])
def test_negative_predictions_stay_in_the_metrics_range(metric, method):
    scores = PREDICTED_COUNTS - 1.5
    result = fit(scores, COUNTS, metric=metric, method=method, evaluate=True)
    lowest = result.combiner.predict(scores - 10).min()
    assert lowest > 0 if metric == "poisson" else lowest >= 0
    assert np.isfinite([scores[metric] for scores in result.report["held_out"].values()]).all()


def test_the_label_among_the_models_and_constant_labels_are_noticed():
    assert "'model_4'" in warned(fit(np.column_stack([X, Y])))["in_sample_scores"]
    assert "constant_labels" in warned(fit(X, np.full(300, 2.5), evaluate=True))
