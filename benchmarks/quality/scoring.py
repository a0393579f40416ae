"""Each contender's test loss on a case. Losses come from scikit-learn, and lower is better."""

import warnings
from pathlib import Path

import numpy as np
from sklearn import metrics

import stackweights
from benchmarks import peers
from benchmarks.quality.cases import Case, cached


def loss_of(metric: str, case: Case, probabilities: np.ndarray, predicted: np.ndarray) -> float:
    truth = case.test_labels
    if metric == "log_loss":
        classes = np.arange(probabilities.shape[1])
        shares = probabilities / probabilities.sum(axis=1, keepdims=True)
        return metrics.log_loss(truth, shares, labels=classes)
    if metric in ("roc_auc", "average_precision"):
        return 1 - getattr(metrics, f"{metric}_score")(truth, probabilities[:, 1])
    return 1 - getattr(metrics, f"{metric}_score")(truth, predicted)


def auto_loss(case: Case, metric: str) -> float:
    """Without the prior, which has learned from these very sets."""
    classes = range(case.scores.shape[2])
    options = {"classes": classes, "metric": metric, "prior": False, "evaluate": False}
    combiner = stackweights.fit(case.scores, case.labels, **options).combiner
    predicted, probabilities = combiner.predict_with_proba(case.test_scores)
    return loss_of(metric, case, probabilities, np.asarray(predicted))


def peer_loss(case: Case, metric: str, peer: str, folder: Path) -> float:
    """`peer` is `autogluon`, `temperature` (that, with temperature scaling) or `stacking`."""
    if peer == "stacking":
        with warnings.catch_warnings(action="ignore"):
            predict = peers.logistic_stacking(case.scores, case.labels)
    else:
        weights = cached(
            folder / "autogluon" / f"{case.variant}-{case.name}-{metric}.npz",
            lambda: {"weights": peers.autogluon_weights(case.scores, case.labels, metric)},
        )["weights"]
        predict = weights.__matmul__
    if peer == "temperature":
        predict = peers.with_temperature(predict, case.scores, case.labels)
    probabilities = predict(case.test_scores)
    return loss_of(metric, case, probabilities, probabilities.argmax(axis=1))
