import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as oracle
from sklearn.base import clone

import stackweights
from stackweights.core.target import Target, Truth
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.users.declaration import Metric
from support.problems import PROBLEMS, example
from support.simulated import simulate


def profit(y_true, y_pred):
    called = y_pred == "fraud"
    return np.mean(np.where(y_true == "fraud", 9.0, -1.0) * called)


def test_labels_come_as_given_and_the_threshold_is_fitted_for_them():
    rng = np.random.default_rng(0)
    chances = expit(rng.normal(-1.5, 1.5, 600))
    labels = np.where(rng.random(600) < chances, "fraud", "ok")
    metric = Metric(profit, higher_is_better=True, needs="labels")
    result = stackweights.fit({"m": chances}, labels, positive_class="fraud", metric=metric)
    assert result.combiner.threshold == pytest.approx(0.1, abs=0.04)
    assert result.report["metric"] == "profit"
    blind = result.report["held_out"]["base_rate"]["profit"]
    assert blind == pytest.approx(profit(labels, np.full(600, "fraud")))


def test_offsets_are_fitted_for_a_function_of_several_classes():
    scores, labels = simulate(3_300, 3, 3)
    matrix = np.array([[0, 1, 1], [1, 0, 1], [12, 12, 0]])
    own = Metric(lambda y, called: matrix[y, called].mean(), higher_is_better=False)

    def cost(metric):
        result = stackweights.fit(scores[:300], labels[:300], metric=metric, evaluate=False)
        return own.function(labels[300:], result.combiner.predict(scores[300:]))

    assert cost(own) < min(0.8 * cost("accuracy"), 1.1 * cost({"name": "cost", "matrix": matrix}))


def test_a_function_with_weights_is_reported_as_the_built_in_one_beside_it():
    scores, labels = simulate(150, 3, 2)
    metric = Metric(oracle.log_loss, higher_is_better=False, needs="probabilities")
    weights = np.random.default_rng(0).uniform(0.1, 3, 150)
    report = stackweights.fit(scores, labels, metric=metric, sample_weight=weights).report
    for found in report["held_out"].values():
        assert found["custom_log_loss"] == pytest.approx(found["log_loss"])
    built_in = stackweights.fit(scores, labels, sample_weight=weights).report
    widths = [np.ptp(one["gain"]["equal"]["interval"]) for one in (report, built_in)]
    assert widths[0] == pytest.approx(widths[1], rel=0.25)


def test_a_function_without_weights_sees_rows_repeated_and_every_class():
    seen = []
    metric = read_metric(Metric(lambda y, _: seen.append(y) or 0.0, higher_is_better=True))
    weights = np.array([3, 1, 2, 0.001, 0.001, 0.001])
    truth = Truth(np.array([0, 1, 0, 0, 2, 2]), weights / weights.sum(), Target.numbered(3))
    metric.score(truth, np.full((6, 3), 1 / 3))
    assert seen[0].tolist() == [0, 0, 0, 1, 0, 0, 2]


@pytest.mark.parametrize("method", ["auto", "greedy", "best_single"])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_problem_takes_one(problem, method):
    metric = Metric(lambda y, found: np.abs(y.T - found.T).mean(), higher_is_better=False)
    report = stackweights.fit(**example(problem, 150), metric=metric, method=method).report
    assert report["metric"] == "custom"
    assert report["gain"]["base_rate"]["claimed"]


def test_an_estimator_takes_one():
    scores, labels = simulate(150, 3, 2)
    eager = Metric(lambda y, called: np.mean(called * (10 * y - 1)), higher_is_better=True)
    model = clone(stackweights.CombinerClassifier(metric=eager)).fit(scores[:, :, 1], labels)
    assert model.predict(scores[:, :, 1]).mean() > 0.6


@pytest.mark.parametrize(
    ("make", "field", "words"),
    [
        (lambda: oracle.f1_score, "metric", r"stackweights.Metric\("),
        (lambda: oracle.get_scorer("f1"), "metric", "a scorer"),
        (lambda: Metric("f1", higher_is_better=True), "metric.function", "Give a function"),
        (lambda: Metric(max, higher_is_better="yes"), "metric.higher_is_better", "true or false"),
        (lambda: Metric(max, higher_is_better=True, needs="proba"), "metric.needs", "Use one of"),
        (lambda: Metric(max, higher_is_better=True, needs="values"), "metric.needs", "'labels'"),
        (lambda: Metric(lambda *_: np.nan, higher_is_better=True), "metric", "gave nan"),
        (
            lambda: Metric(oracle.f1_score, higher_is_better=True, needs="probabilities"),
            "metric",
            r"given probabilities of shape \[60\], failed with ValueError",
        ),
    ],
)
def test_a_wrong_one_is_refused(make, field, words):
    with pytest.raises(stackweights.InputError, match=words) as caught:
        stackweights.fit(*simulate(60, 2, 2), metric=make())
    assert caught.value.field == field
