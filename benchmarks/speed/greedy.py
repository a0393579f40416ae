"""`greedy`, calibration included, beside AutoGluon's `EnsembleSelection`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, timed
from benchmarks.peers import autogluon_weights
from benchmarks.speed._problems import profiles_of
from stackweights.core.dataset import Dataset
from stackweights.core.parallel import thread_budget
from stackweights.methods.greedy import Greedy
from stackweights.methods.method import FitContext
from stackweights.metrics.choosing import read_metric
from stackweights.metrics.metric import Metric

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
    for size, metrics in METRICS.items():
        name, profiles = profiles_of(data, size)
        for metric in metrics:
            yield compare(name, profiles, read_metric(metric))


def compare(name: str, data: Dataset, metric: Metric) -> Row:
    def ours() -> np.ndarray:
        with thread_budget():
            return Greedy(ROUNDS).fit(data, FitContext(metric)).formula.weights

    def theirs() -> np.ndarray:
        return autogluon_weights(data.scores, data.labels, metric.name, ROUNDS)

    autogluon_weights(data.scores[:1_000], data.labels[:1_000], metric.name, rounds=1)
    (our_time, our_weights), (their_time, their_weights) = timed(ours), timed(theirs)
    return Row(
        f"greedy, {metric.name}, {name}",
        f"AutoGluon, {ROUNDS} rounds",
        our_time,
        their_time,
        target=3,
        our_objective=metric.score(data, our_weights @ data.scores),
        their_objective=metric.score(data, their_weights @ data.scores),
    )
