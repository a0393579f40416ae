import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize
from scipy.special import expit, softmax
from sklearn.metrics import cohen_kappa_score

import stackweights
from stackweights.solvers.cumulative_logit import fit_cumulative_logit
from support.problems.ordinal import numbers

GRADES = ["low", "middle", "high", "top"]


def fit(scores, labels, **options):
    return stackweights.fit(scores, labels, **{"problem": "ordinal", "evaluate": False, **options})


def kappa(labels, predicted):
    return cohen_kappa_score(labels, predicted, weights="quadratic")


def test_the_solver_reaches_the_minimum_that_scipy_finds():
    features, labels = numbers(80, 0, 4)
    features = (features - features.mean(axis=0)) * [1, 1, 1, -1]
    counts, precision = np.random.default_rng(0).uniform(0.5, 2, 80), np.eye(4) + 0.1
    found = fit_cumulative_logit(features, labels, counts, 4, precision)

    def objective(point):
        weights, cuts = point[:4], np.r_[-np.inf, np.cumsum(point[4:]), np.inf]
        chances = np.diff(expit(cuts - np.append(features @ weights, 0)[:, None]))
        loss = -counts @ np.log(chances[np.arange(80), labels]) - 0.2 * np.log(chances[-1]).sum()
        return loss + weights @ precision @ weights / 2

    bounds = [(0, 5)] * 4 + [(-9, 9), (0.01, 9), (0.01, 9)]
    best = optimize.minimize(objective, [0.3] * 4 + [-1, 1, 1], bounds=bounds)
    assert found.value == pytest.approx(best.fun, rel=1e-6)
    assert found.point[3] == 0


def test_numbers_are_on_the_scale_of_the_values_or_else_of_the_positions():
    scores, labels = numbers(200, 0, 4)
    clean = fit(scores, labels).combiner
    assert clean.score_types == ("value",) * 4
    texts = np.array(GRADES)[labels]
    for given, spelled, options, classes in (
        (10 + 5 * scores, 10 + 5 * labels, {}, (10, 15, 20, 25)),
        (8 + scores, (8 + labels).astype(str), {}, ("8", "9", "10", "11")),
        (1 + scores / 2, 1 + labels / 2, {}, (1, 1.5, 2, 2.5)),
        (-scores, -labels, {"classes": [0, -1, -2, -3]}, (0, -1, -2, -3)),
        (scores, texts, {"classes": GRADES}, tuple(GRADES)),
        (scores, pd.Series(pd.Categorical(texts, GRADES, ordered=True)), {}, tuple(GRADES)),
        (scores, pl.Series(texts, dtype=pl.Enum(GRADES)), {}, tuple(GRADES)),
    ):
        combiner = stackweights.Combiner.from_dict(fit(given, spelled, **options).to_dict())
        assert combiner.classes == classes
        np.testing.assert_allclose(
            combiner.predict_proba(given), clean.predict_proba(scores), atol=1e-6
        )
        assert combiner.predict(given).tolist() == [classes[k] for k in clean.predict(scores)]


def test_numbers_votes_and_class_scores_mix():
    def by_model(scores):
        chances = softmax(-((scores[:, [2]] - np.arange(4)) ** 2), axis=1)
        votes = np.array(GRADES)[scores[:, 1].round().clip(0, 3).astype(int)]
        return {"number": scores[:, 0], "judge": votes, "net": chances}

    (scores, labels), (new, truth) = numbers(400, 0, 4), numbers(3_000, 1, 4)
    result = fit(by_model(scores), np.array(GRADES)[labels], classes=GRADES, evaluate=True)
    assert result.report["score_types"] == {
        "number": "value",
        "judge": "vote",
        "net": "probability",
    }
    predicted = [GRADES.index(grade) for grade in result.combiner.predict(by_model(new))]
    assert kappa(truth, predicted) > kappa(truth, new[:, 0].round().clip(0, 3)) + 0.005
    assert result.report["held_out"]["combiner"]["qwk"] == pytest.approx(
        kappa(truth, predicted), abs=0.03
    )


def test_kappa_with_numbers_implies_it_and_with_class_scores_does_not():
    scores, labels = numbers(100, 0, 5)
    result = fit(scores, labels, problem=None, metric="qwk")
    assert (result.combiner.problem, result.warnings[0].code) == ("ordinal", "problem_implied")
    votes = scores.round().clip(0, 4)
    assert fit(votes, labels, problem=None, metric="qwk").combiner.problem == "classification"


def test_as_many_number_models_as_classes_are_not_one_models_scores():
    scores, labels = numbers(100, 0, 4)
    frame = pd.DataFrame(scores, columns=["m_0", "m_1", "m_2", "m_3"])
    assert fit(frame, labels).combiner.models == tuple(frame.columns)
    chances = softmax(-((scores[:, :1] - np.arange(4)) ** 2), axis=1)
    assert fit(chances, labels).combiner.score_types == ("probability",)


@pytest.mark.parametrize("method", ["auto", "equal", "greedy"])
def test_cut_points_undo_the_shrinking_of_numbers_for_every_method(method):
    (scores, labels), (new, truth) = numbers(500, 0, 5), numbers(3_000, 1, 5)
    combiner = fit(2 + (scores - 2) / 3, labels, method=method).combiner
    assert combiner.to_dict()["decision"]["rule"] == "cut_points"
    assert (
        kappa(truth, combiner.predict(2 + (new - 2) / 3))
        > kappa(truth, new.mean(axis=1).round().clip(0, 4)) - 0.015
    )


def test_mae_is_on_the_classes_scale_and_decides_by_the_median():
    scores, labels = numbers(200, 0, 4)
    scale = np.array([1, 2, 4, 8])
    given = np.interp(scores, range(4), scale)
    result = fit(given, scale[labels], metric="mae", evaluate=True, return_held_out=True)
    errors = np.abs(result.held_out_predictions.labels - scale[labels])
    assert result.report["held_out"]["combiner"]["mae"] == pytest.approx(errors.mean())
    medians = (result.combiner.predict_proba(given).cumsum(axis=1) < 0.5).sum(axis=1)
    np.testing.assert_array_equal(result.combiner.predict(given), scale[medians])


def test_a_wild_number_is_held_back_and_its_model_named():
    scores, labels = numbers(200, 0, 5)
    scores[7, 1] = 1_031
    result = fit(scores, labels)
    assert [(one.code, "'model_1'" in one.message) for one in result.warnings] == [
        ("off_scale", True)
    ]
    with pytest.warns(UserWarning, match="'model_3' is far off"):
        assert result.combiner.predict([[1.1, 1.3, 1.0, 1_031]])[0] <= 2


def test_a_class_without_rows_keeps_its_place():
    scores, labels = numbers(200, 0, 5)
    result = fit(scores[labels != 2], labels[labels != 2], classes=range(5))
    assert result.warnings[0].code == "empty_class"
    assert 0 < result.combiner.predict_proba(scores)[:, 2].max() < 0.1


def test_an_abstention_is_not_a_number():
    scores, labels = numbers(200, 0, 4)
    is_gap = np.random.default_rng(0).random(scores.shape) < 0.3
    marked = fit(np.where(is_gap, -9, scores), labels, abstain=-9).combiner
    plain = fit(np.where(is_gap, np.nan, scores), labels, missing="skip").combiner
    predicted = marked.predict(np.where(is_gap, -9, scores))
    np.testing.assert_array_equal(predicted, plain.predict(np.where(is_gap, np.nan, scores)))
    assert kappa(labels, predicted) > 0.8


SCORES, LABELS = numbers(120, 0, 3)


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"labels": np.array(GRADES)[LABELS]}, "classes", "order is unknown"),
        ({"labels": SCORES[:, 0]}, "labels", "Set 'problem' to regression"),
        ({"labels": np.ones(120)}, "labels", "only one class"),
        ({"classes": [1, 0, 2]}, "classes", "neither rise nor fall"),
        ({"classes": [0, 1, 1.5]}, "labels", "not in 'classes'"),
        ({"scores": np.where(SCORES > 2, np.inf, SCORES)}, "scores", "infinity"),
        ({"scores": np.where(SCORES > 2, np.nan, SCORES)}, "scores", "'missing'"),
        ({"scores": {"a": SCORES[:, :3]}, "score_types": "value"}, "scores", "Give one number"),
    ],
)
def test_bad_input_is_refused(change, field, words):
    with pytest.raises(stackweights.InputError, match=words) as caught:
        fit(**{"scores": SCORES, "labels": LABELS} | change)
    assert caught.value.field == field
