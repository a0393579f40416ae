"""Each contender's test loss on a case. Losses come from scikit-learn, and lower is better."""

import warnings
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from sklearn import metrics

from benchmarks import peers
from benchmarks.quality.cases import Case, cached
from stackweights.core.limits import Limits
from stackweights.fitting.request import parse_request
from stackweights.fitting.run import run_fit
from stackweights.prior import Prior, shipped_prior

_FAMILY_FOLDS = 5


def loss_of(metric: str, case: Case, probabilities: np.ndarray, predicted: np.ndarray) -> float:
    truth = case.test_labels
    if metric == "log_loss":
        classes = np.arange(probabilities.shape[1])
        shares = probabilities / probabilities.sum(axis=1, keepdims=True)
        return metrics.log_loss(truth, shares, labels=classes)
    if metric in ("roc_auc", "average_precision"):
        return 1 - getattr(metrics, f"{metric}_score")(truth, probabilities[:, 1])
    return 1 - getattr(metrics, f"{metric}_score")(truth, predicted)


@cache
def _history_without(families: frozenset[str]) -> Prior:
    return shipped_prior().without(families)


def history_for(case: Case) -> Prior:
    """The shipped corpus holds these very sets, so leave out a fold of families with the case's."""
    families = {task.family for task in shipped_prior().tasks if task.family} | {case.family}
    fold = _fold_of(case.family)
    return _history_without(frozenset(name for name in families if _fold_of(name) == fold))


def _fold_of(family: str) -> int:
    return zlib.crc32(family.encode()) % _FAMILY_FOLDS


def auto_loss(case: Case, metric: str, prior: bool = True) -> float:
    """By the two steps of `stackweights.fit`, which differ only in the history that they read."""
    fields = {
        "scores": case.scores,
        "labels": case.labels,
        "classes": list(range(case.scores.shape[2])),
        "algorithms": {f"model_{j}": name for j, name in enumerate(case.algorithms)},
        "metric": metric,
        "prior": prior,
        "evaluate": False,
    }
    combiner = run_fit(parse_request(fields, Limits()), prior=lambda: history_for(case)).combiner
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
