"""The metrics that are reported only when they are asked for."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle
from sklearn.naive_bayes import GaussianNB

import stackweights
from stackweights.core.target import Target, Truth
from stackweights.exports import export_combiner
from stackweights.metrics.choosing import metrics_of, read_metric
from stackweights.metrics.classification import qwk
from support import runtimes
from support.simulated import simulate

COSTS = [[0, 1, 1], [4, 0, 1], [9, 3, 0]]


def tied_rows(seed, n_classes):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 4, (40, n_classes))
    truth = Truth(np.arange(40) % n_classes, rng.dirichlet(np.ones(40)), Target.numbered(n_classes))
    return truth, counts / counts.sum(axis=1, keepdims=True)


def best_precision(labels, scores, weights):
    precision, recall, _ = oracle.precision_recall_curve(labels, scores, sample_weight=weights)
    return precision[recall >= 0.7].max()


@given(seed=st.integers(0, 10_000), n_classes=st.integers(3, 5))
def test_they_match_an_oracle_with_weights_and_ties(seed, n_classes):
    truth, values = tied_rows(seed, n_classes)
    labels, weights = truth.labels, truth.weights
    matrix = np.random.default_rng(seed).random((n_classes, n_classes))
    top = [oracle.top_k_accuracy_score(labels, values, k=k, sample_weight=weights) for k in (1, 2)]
    kappa = oracle.cohen_kappa_score(
        labels, values.argmax(axis=1), weights="quadratic", sample_weight=weights
    )
    precisions = [best_precision(labels == k, values[:, k], weights) for k in range(n_classes)]
    cheapest = [min(range(n_classes), key=lambda k: row @ matrix[:, k]) for row in values]
    for asked, expected in (
        ("top_k_accuracy", top[1]),
        ({"name": "map_at_k", "k": 2}, top[0] + (top[1] - top[0]) / 2),
        ("qwk", kappa),
        ({"name": "precision_at_recall", "recall": 0.7}, np.mean(precisions)),
        ({"name": "cost", "matrix": matrix}, weights @ matrix[labels, cheapest]),
    ):
        assert read_metric(asked).score(truth, values) == pytest.approx(expected, abs=1e-9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_scorers_name_means_what_it_does_in_scikit_learn(n_classes):
    scores, labels = simulate(120, 1, n_classes)
    labels[:30] = 0
    truth = Truth(labels, np.full(120, 1 / 120), Target.numbered(n_classes))
    kinds = metrics_of(["classification"]).values()
    names = {name for kind in kinds for name in (kind.name, *kind.aliases)}
    names &= set(oracle.get_scorer_names())
    names -= {"f1", "roc_auc"} if n_classes > 2 else {"top_k_accuracy"}
    assert len(names) >= 14

    model = GaussianNB().fit(scores[:, 0], labels)
    for name in names:
        ours = read_metric(name).score(truth, model.predict_proba(scores[:, 0]))
        theirs = oracle.get_scorer(name)(model, scores[:, 0], labels)
        assert ours == pytest.approx(abs(theirs)), name


@pytest.mark.parametrize("seed", range(5))
def test_with_full_trust_the_cut_points_are_the_best_of_all(seed, monkeypatch):
    monkeypatch.setattr(qwk, "_ROWS_FOR_HALF_TRUST", 0)
    rng, metric = np.random.default_rng(seed), read_metric("qwk")
    places = np.sort(rng.uniform(0, 3, 14))
    labels = np.clip(np.round(places + rng.normal(0, 0.8, 14)), 0, 3).astype(int)
    truth = Truth(labels, rng.dirichlet(np.ones(14)), Target.numbered(4))
    values = np.column_stack([1 - places / 3, 0 * places, 0 * places, places / 3])
    best = max(
        metric.score(truth, values, np.searchsorted(starts, np.arange(14), side="right"))
        for starts in combinations_with_replacement(range(15), 3)
    )
    decided = metric.fit_decision(values, truth).decide(values, values, truth.target)
    assert metric.score(truth, values, decided) == pytest.approx(best)


def test_costs_of_two_classes_are_a_threshold_on_the_positive_one():
    scores, labels = simulate(200, 3, 2)
    metric = {"name": "cost", "matrix": np.array([[0, 1], [4, 0]])}
    for positive, threshold in ((1, 0.2), (0, 0.8)):
        result = stackweights.fit(
            scores, labels, metric=metric, positive_class=positive, evaluate=False
        )
        assert result.combiner.threshold == pytest.approx(threshold)


def test_the_threshold_keeps_the_recall_on_new_rows():
    metric, recalls = {"name": "precision_at_recall", "recall": 0.9}, []
    for seed in range(6):
        scores, labels = simulate(4_400, 3, 2, seed)
        result = stackweights.fit(scores[:400], labels[:400], metric=metric, evaluate=False)
        recalls.append(oracle.recall_score(labels[400:], result.combiner.predict(scores[400:])))
    assert np.mean(recalls) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("metric", "rule"), [({"name": "cost", "matrix": COSTS}, "least_cost"), ("qwk", "cut_points")]
)
def test_the_rule_is_saved_and_exported(metric, rule):
    scores, labels = simulate(200, 3, 3)
    document = stackweights.fit(scores, labels, metric=metric, evaluate=False).combiner.to_dict()
    combiner = stackweights.Combiner.from_dict(document)
    expected = combiner.predict(scores).tolist()
    assert document["decision"]["rule"] == rule
    assert expected != combiner.predict_proba(scores).argmax(axis=1).tolist()
    columns = runtimes.score_columns(document, scores)
    found = runtimes.query_sqlite(export_combiner(combiner, "sql"), columns)
    assert runtimes.predictions(found)[0] == expected
    assert runtimes.run_onnx(export_combiner(combiner, "onnx"), scores)[0] == expected
    assert runtimes.run_python(export_combiner(combiner, "python"), scores)[0] == expected


@pytest.mark.parametrize(
    ("metric", "field", "words"),
    [
        ({"name": "cost", "matrix": [[0, 1], [1, 0]]}, "matrix", "Give 3 rows of 3"),
        ({"name": "cost", "matrix": [[0, 1, 1], [1, 0], [1, 1, 0]]}, "matrix", "of 2, 3 costs"),
        ({"name": "cost", "matrix": [[0, "a", 1]] * 3}, "matrix", "has 'a'"),
        ({"name": "cost", "matrix": {"a": 1}}, "matrix", "an object"),
        ({"name": "cost", "matrix": np.eye(3)}, "matrix", "right class always costs the most"),
        ({"name": "cost", "matrix": [[0, 1, 1]] * 3}, "matrix", "predicting 0 is never dearer"),
        ({"name": "top_k_accuracy", "k": 3}, "k", "Give at most 2"),
        ({"name": "map_at_k", "k": 0}, "k", "at least 1"),
        ({"name": "precision_at_recall", "recall": 80}, "recall", "at most 1"),
    ],
)
def test_bad_parameters_are_refused(metric, field, words):
    with pytest.raises(stackweights.InputError, match=words) as caught:
        stackweights.fit(*simulate(60, 2, 3), metric=metric)
    assert caught.value.field == f"metric.{field}"
