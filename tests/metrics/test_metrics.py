import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from stackweights.core.target import Prediction, Target, Truth
from stackweights.metrics.metric import Trial
from stackweights.metrics.ranking import RankingMetric
from support.registered import metric_named


def recall_at_fpr(labels, scores, weights):
    fpr, recall, _ = oracle.roc_curve(
        labels, scores, sample_weight=weights, drop_intermediate=False
    )
    return recall[fpr <= 0.2 + 1e-12].max()


def expected_scores(labels, probabilities, weights):
    n_classes = probabilities.shape[1]
    called, weighted = probabilities.argmax(axis=1), {"sample_weight": weights}

    def macro(score):
        classes = [1] if n_classes == 2 else range(n_classes)
        return np.mean([score(labels == k, probabilities[:, k]) for k in classes])

    average = "binary" if n_classes == 2 else "macro"
    return {
        "log_loss": oracle.log_loss(labels, probabilities, **weighted),
        "brier": oracle.brier_score_loss(labels, probabilities, **weighted),
        "accuracy": oracle.accuracy_score(labels, called, **weighted),
        "balanced_accuracy": oracle.balanced_accuracy_score(labels, called, **weighted),
        "f1": oracle.f1_score(labels, called, average=average, **weighted),
        "mcc": oracle.matthews_corrcoef(labels, called, **weighted),
        "roc_auc": macro(lambda y, p: oracle.roc_auc_score(y, p, **weighted)),
        "average_precision": macro(lambda y, p: oracle.average_precision_score(y, p, **weighted)),
        "recall_at_fpr": macro(lambda y, p: recall_at_fpr(y, p, weights)),
    }


@given(seed=st.integers(0, 10_000), n_classes=st.integers(2, 4))
def test_every_metric_matches_scikit_learn_with_weights_and_ties(seed, n_classes):
    rng = np.random.default_rng(seed)
    labels = np.arange(40) % n_classes
    counts = rng.integers(1, 4, (40, n_classes))
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    weights = rng.dirichlet(np.ones(40))
    truth = Truth(labels, weights, Target.numbered(n_classes))
    for name, expected in expected_scores(labels, probabilities, weights).items():
        assert metric_named(name, 0.2).score(truth, probabilities) == pytest.approx(
            expected, abs=1e-7
        )


def test_a_probability_of_zero_has_a_finite_log_loss():
    truth = Truth(np.array([0, 1]), np.full(2, 0.5), Target.numbered(2))
    loss = metric_named("log_loss").score(truth, np.array([[0.0, 1.0], [0.0, 1.0]]))
    assert loss == pytest.approx(-np.log(1e-15) / 2)


def test_f1_follows_the_positive_class():
    labels, called = np.array([0, 0, 1, 1, 1]), np.array([0, 1, 1, 1, 1])
    truth = Truth(labels, np.full(5, 0.2), Target(classes=(0, 1), positive=0))
    assert metric_named("f1").score(truth, np.eye(2)[called]) == pytest.approx(2 / 3)


@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_many_classes_are_ranked_as_a_sort_would_rank_them(name):
    rng = np.random.default_rng(0)
    labels, values = rng.integers(40, size=200), rng.integers(1, 6, (200, 41)) / 100
    truth = Truth(labels, rng.dirichlet(np.ones(200)), Target.numbered(41))
    trial, metric = (
        Trial(truth, Prediction(values), [slice(90), slice(90, 200)]),
        metric_named(name),
    )
    by_sorting = RankingMetric.scorer(metric, trial)(truth.weights)
    assert metric.scorer(trial)(truth.weights) == pytest.approx(by_sorting, rel=1e-12)
