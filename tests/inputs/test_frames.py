"""Frames and arrays of each problem, in the states that people have them in."""

import numpy as np
import pandas as pd
import pytest

import stackweights
from support.simulated import simulate, with_gaps

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(20, 4, 200)
ESTIMATES = pd.DataFrame({name: TRUTH + RNG.normal(size=200) for name in ("rf", "gbm")})


def fit(scores, labels, **options):
    return stackweights.fit(scores, labels, method="equal", evaluate=False, **options)


def messages(result):
    return {warning.code: warning.message for warning in result.warnings}


@pytest.mark.parametrize("convert", [pd.DataFrame.convert_dtypes, lambda f: f.dropna().astype(str)])
def test_class_columns_are_gathered_whatever_their_type(convert):
    scores, labels = simulate(100, 2, 3)
    names = [f"{model}_{k}" for model in ("rf", "gbm") for k in range(3)]
    frame = convert(pd.DataFrame(with_gaps(scores, 0.1).reshape(100, -1), columns=names))
    assert fit(frame, labels[frame.index], missing="skip").combiner.models == ("rf", "gbm")


def test_several_labels_keep_their_layout():
    labels = RNG.integers(2, size=(50, 3))
    scores = (labels + RNG.random((2, 50, 3))) / 2
    combiner = fit(scores, labels, layout="model_sample_class").combiner
    np.testing.assert_allclose(combiner.predict_proba(scores[:, :7]), scores[:, :7].mean(axis=0))


def test_features_beside_regressors_are_named():
    frame = ESTIMATES.assign(age=RNG.uniform(30, 80, 200), share=RNG.random(200))
    assert "'age', 'share' is" in messages(fit(frame, TRUTH))["feature_like_columns"]
    assert not fit(frame, TRUTH, score_types="value").warnings
    many = fit(pd.concat([frame] * 200), np.tile(TRUTH, 200))
    assert "'age', 'share' is" in messages(many)["feature_like_columns"]


def test_columns_that_rise_with_their_level_name_the_problem():
    quantiles = {f"rf_{level}": ESTIMATES["rf"] + 4 * level - 2 for level in (0.1, 0.5, 0.9)}
    assert "to quantile" in messages(fit(quantiles, TRUTH))["problem_uncertain"]
    assert not fit(ESTIMATES.set_axis(["ridge_0.1", "ridge_0.5"], axis=1), TRUTH).warnings


@pytest.mark.parametrize("mark", [-1, 2, 99])
def test_any_mark_among_votes_names_abstain(mark):
    labels = RNG.integers(2, size=100)
    votes = np.where(RNG.random((100, 3)) < 0.3, mark, labels[:, None])
    assert "'abstain'" in messages(fit(votes, labels))["score_type_uncertain"]


def test_an_estimator_predicts_from_a_frame_with_a_column_of_folds():
    frame = pd.DataFrame({"fold": np.arange(200) % 5}).join(ESTIMATES)
    with pytest.warns(UserWarning, match="each row's fold"):
        estimator = stackweights.CombinerRegressor("equal", evaluate=False).fit(frame, TRUTH)
    np.testing.assert_allclose(estimator.predict(frame), ESTIMATES.mean(axis=1))


def test_a_classifier_gives_its_combiners_sets():
    scores, labels = simulate(200, 2, 3)
    estimator = stackweights.CombinerClassifier("equal").fit(scores.reshape(200, -1), labels)
    sets = estimator.predict_sets(scores.reshape(200, -1), 0.9)
    assert sets == estimator.combiner_.predict_sets(scores, 0.9)


def sample_of(problem):
    """Two models' scores, as [n, 2, ...], and their labels."""
    rng = np.random.default_rng(1)
    if problem in ("regression", "ordinal"):
        labels = rng.integers(3, 9, size=300)
        return labels[:, None] + rng.normal(0, 0.7, (300, 2)), labels
    labels = rng.integers(2, size=(300, 3) if problem == "multilabel" else 300)
    logits = 2 * labels[:, None] - 1 + rng.normal(size=(300, 2, *labels.shape[1:]))
    return 1 / (1 + np.exp(-2 * logits)), labels


@pytest.mark.parametrize("problem", ["classification", "regression", "ordinal", "multilabel"])
def test_a_fold_left_at_zero_is_a_gap_beside_unlabelled_rows(problem):
    scores, labels = sample_of(problem)
    labels = labels.astype(object)
    labels[::7] = None
    assert "empty_scores" not in messages(fit(scores, labels, problem=problem, missing="skip"))
    scores[2::5, 0] = 0
    result = fit(scores, labels, problem=problem, missing="skip")
    assert "'model_0' scores exactly 0" in messages(result)["empty_scores"]
    assert result.report["models"]["model_0"]["coverage"] == pytest.approx(0.8, abs=0.01)


def test_a_mark_among_the_probabilities_of_several_labels_is_a_gap():
    scores, labels = sample_of("multilabel")
    scores[5, 0] = -9999
    result = fit(scores, labels)
    assert result.combiner.score_types == ("probability", "probability")
    assert "-9999" in messages(result)["score_type_uncertain"]


@pytest.mark.parametrize("problem", ["regression", "multilabel"])
def test_models_that_are_all_perfect_get_a_warning(problem):
    scores, labels = sample_of(problem)
    perfect = 0.999 * labels[:, None] + 0.001 * scores
    assert "in_sample_scores" in messages(fit(perfect, labels, problem=problem))
