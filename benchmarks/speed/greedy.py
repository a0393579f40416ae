"""A fit of `greedy` beside AutoGluon's `EnsembleSelection`, in CPU time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import metrics

from benchmarks.harness import Row, cpu_timed
from benchmarks.peers import autogluon_weights
from benchmarks.speed._problems import Case

ROUNDS = 25
METRICS = {
    "satimage": ("log_loss", "accuracy"),
    "optdigits": ("log_loss", "accuracy"),
    "letter": ("log_loss", "accuracy"),
    "magic": ("log_loss", "accuracy", "f1", "roc_auc", "average_precision"),
    (100_000, 20, 2): ("log_loss", "accuracy", "roc_auc"),
    (50_000, 20, 10): ("log_loss", "accuracy"),
}


def rows(data: Path) -> Iterator[Row]:
    for n_classes in (2, 3):
        Case.of(data, (2_000, 4, n_classes)).fit("greedy")
    for size, names in METRICS.items():
        case = Case.of(data, size)
        for metric in names:
            yield compare(case, metric)


def score(metric: str, labels: np.ndarray, probabilities: np.ndarray) -> float:
    if metric == "log_loss":
        return metrics.log_loss(labels, probabilities / probabilities.sum(axis=1, keepdims=True))
    needs_labels = metric in ("accuracy", "f1")
    predicted = probabilities.argmax(axis=1) if needs_labels else probabilities[:, 1]
    return getattr(metrics, f"{metric}_score")(labels, predicted)


def compare(case: Case, metric: str) -> Row:
    scores, labels = case.scores, case.labels
    autogluon_weights(scores[:1_000], labels[:1_000], metric, rounds=1)
    ours, result = cpu_timed(partial(case.fit, {"name": "greedy", "rounds": ROUNDS}, metric=metric))
    theirs, weights = cpu_timed(partial(autogluon_weights, scores, labels, metric, ROUNDS))
    return Row(
        f"greedy, {metric}, {case.name}",
        f"AutoGluon, {ROUNDS} rounds",
        ours,
        theirs,
        target=3,
        our_objective=score(metric, labels, result.combiner.weights @ scores),
        their_objective=score(metric, labels, weights @ scores),
    )
