import numpy as np
import pytest
from scipy.special import expit, logit, softmax

from stackweights.core.target import Target, Truth
from support.registered import metric_named


def fit_decision(probabilities, truth, metric):
    return metric.fit_decision(probabilities, truth)


def calibrated(n_rows, offsets, seed=0):
    """[n, N] probabilities, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(n_rows, len(offsets))) + offsets
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(logits, axis=1), Truth(
        labels, np.full(n_rows, 1 / n_rows), Target.numbered(logits.shape[1])
    )


def score(metric, decision, probabilities, truth):
    predicted = decision.decide(probabilities, probabilities, truth.target)
    return metric.score(truth, probabilities, predicted)


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "f1", "mcc"])
def test_the_threshold_is_nearly_the_best_on_new_rows(name):
    metric, (new, truth) = metric_named(name), calibrated(40_000, [0, -3.5], seed=1)
    decision = fit_decision(*calibrated(600, [0, -3.5]), metric)
    best = max(metric.score(truth, new, 1 * (new[:, 1] >= t)) for t in np.arange(0.02, 0.7, 0.02))
    assert score(metric, decision, new, truth) > best - 0.006


@pytest.mark.parametrize(("name", "gain"), [("balanced_accuracy", 0.08), ("f1", 0.015)])
def test_offsets_beat_the_highest_probability_on_uneven_classes(name, gain):
    metric, (new, truth) = metric_named(name), calibrated(40_000, [0, -2, -3, -5], seed=1)
    decision = fit_decision(*calibrated(2_000, [0, -2, -3, -5]), metric)
    assert score(metric, decision, new, truth) > metric.score(truth, new) + gain


def test_a_few_rows_do_not_move_the_threshold_for_accuracy():
    for seed in range(20):
        decision = fit_decision(*calibrated(60, [0, 0], seed), metric_named("accuracy"))
        assert decision.threshold == pytest.approx(0.5, abs=0.03)


def test_many_rows_overrule_probabilities_that_are_off():
    probabilities, truth = calibrated(100_000, [0, 0])
    shifted = expit(logit(probabilities[:, 1]) + 1)
    decision = fit_decision(
        np.column_stack([1 - shifted, shifted]), truth, metric_named("accuracy")
    )
    assert decision.threshold == pytest.approx(expit(1), abs=0.04)


def test_the_threshold_is_on_the_positive_class_wherever_it_is():
    probabilities, truth = calibrated(500, [0, -2])
    mirrored = (
        probabilities[:, ::-1],
        Truth(1 - truth.labels, truth.weights, Target(classes=(0, 1), positive=0)),
    )
    for metric in (
        metric_named("f1"),
        metric_named("balanced_accuracy"),
        metric_named("recall_at_fpr", 0.1),
    ):
        expected = fit_decision(probabilities, truth, metric).threshold
        assert fit_decision(*mirrored, metric).threshold == pytest.approx(expected)


def test_new_rows_keep_to_the_false_positive_rate_on_average():
    new, truth = calibrated(50_000, [0, -1], seed=999)
    metric = metric_named("recall_at_fpr", 0.02)
    thresholds = [fit_decision(*calibrated(300, [0, -1], s), metric).threshold for s in range(200)]
    rate = np.mean([np.mean(new[truth.labels == 0, 1] >= t) for t in thresholds])
    assert 0.014 < rate <= 0.021


@pytest.mark.parametrize(
    "metric", [metric_named("balanced_accuracy"), metric_named("recall_at_fpr", 0.05)]
)
def test_a_class_with_no_rows_is_not_favoured(metric):
    probabilities, truth = calibrated(500, [0, 0, -1, -14])
    decision = fit_decision(probabilities, truth, metric)
    assert set(decision.decide(probabilities, probabilities, truth.target)) == {0, 1, 2}
