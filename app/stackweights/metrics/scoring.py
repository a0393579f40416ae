"""Weighted metrics. With more than two classes, averages are macro over the classes with rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask

LABEL_METRICS = ("accuracy", "balanced_accuracy", "f1", "mcc")
RANKING_METRICS = ("roc_auc", "average_precision", "recall_at_fpr")
METRIC_NAMES = ("log_loss", "brier", *LABEL_METRICS, *RANKING_METRICS)

# Keeps the log loss finite for a probability of exactly 0.
LOG_LOSS_FLOOR = 1e-15


class Labelled(Protocol):
    """What a metric needs of the rows; `Dataset` is one."""

    @property
    def labels(self) -> Indices: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def positive(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Truth:
    """Labels with weights that sum to 1, without the scores."""

    labels: Indices
    weights: Floats
    positive: int

    @classmethod
    def of(cls, data: Labelled, rows: Indices) -> "Truth":
        weights = data.weights[rows]
        return cls(data.labels[rows], weights / weights.sum(), data.positive)


@dataclass(frozen=True)
class Metric:
    """A metric by name. `fpr` is the false-positive rate of `recall_at_fpr`."""

    name: str
    fpr: float | None = None

    @property
    def higher_is_better(self) -> bool:
        return self.name not in ("log_loss", "brier")

    @property
    def needs_labels(self) -> bool:
        """Whether it scores predicted labels, and so depends on the decision rule."""
        return self.name in LABEL_METRICS

    def score(
        self, truth: Labelled, probabilities: Floats, predicted: Indices | None = None
    ) -> float:
        """In its natural sign, from [n, N] probabilities. `predicted` defaults to their argmax."""
        if self.needs_labels:
            if predicted is None:
                predicted = probabilities.argmax(axis=1)
            counts = confusion(truth, predicted, probabilities.shape[1])
            return float(score_confusion(self.name, counts, truth.positive))
        if self.name in RANKING_METRICS:
            return self._score_ranking(truth, probabilities)
        return float(truth.weights @ row_losses(self.name, truth.labels, probabilities))

    def loss(
        self, truth: Labelled, probabilities: Floats, predicted: Indices | None = None
    ) -> float:
        """The score, signed so that lower is better."""
        score = self.score(truth, probabilities, predicted)
        return -score if self.higher_is_better else score

    def _score_ranking(self, truth: Labelled, probabilities: Floats) -> float:
        scores = [
            self.score_curve(Ranking(probabilities[:, k], truth.labels == k), truth.weights)
            for k in ranked_classes(truth, probabilities.shape[1])
        ]
        return float(np.mean(scores))

    def score_curve(self, ranking: "Ranking", weights: Floats) -> float:
        """A ranking metric for one class against the rest; at chance if either has no weight."""
        hits, false_alarms = ranking.cumulate(weights)
        if hits[-1] <= 0 or false_alarms[-1] <= 0:
            return 0.5 if self.name == "roc_auc" else float(hits[-1] > 0)
        recall, fpr = hits / hits[-1], false_alarms / false_alarms[-1]
        if self.name == "roc_auc":
            return float(np.diff(fpr) @ (recall[1:] + recall[:-1]) / 2)
        if self.name == "average_precision":
            return float(np.diff(recall) @ _ratio(hits, hits + false_alarms)[1:])
        return float(recall[np.searchsorted(fpr, (self.fpr or 0.0) + 1e-12, side="right") - 1])

    def to_json(self) -> str | dict[str, Any]:
        return self.name if self.fpr is None else {"name": self.name, "fpr": self.fpr}


class Ranking:
    """Rows sorted by one class's score, so that many weightings share one sort."""

    def __init__(self, scores: Floats, is_positive: Mask) -> None:
        self.order = np.argsort(-scores)
        self.is_positive = is_positive[self.order]
        self.ends = np.append(np.flatnonzero(np.diff(scores[self.order])), len(scores) - 1)

    def cumulate(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weight of positives and of negatives at or above each distinct score, after a 0."""
        ordered = weights[self.order]
        positives = ordered * self.is_positive
        return (
            np.append(0.0, np.cumsum(positives)[self.ends]),
            np.append(0.0, np.cumsum(ordered - positives)[self.ends]),
        )


def ranked_classes(truth: Labelled, n_classes: int) -> list[int]:
    """The classes that a ranking metric averages over."""
    return (
        [truth.positive] if n_classes == 2 else np.flatnonzero(np.bincount(truth.labels)).tolist()
    )


def row_losses(name: str, labels: Indices, probabilities: Floats) -> Floats:
    """[n] `log_loss` or `brier`. As in scikit-learn, two-class Brier counts one class."""
    of_label = probabilities[np.arange(len(labels)), labels]
    if name == "log_loss":
        return np.asarray(-np.log(np.maximum(of_label, LOG_LOSS_FLOOR)))
    squares = np.einsum("nk,nk->n", probabilities, probabilities) - 2 * of_label + 1
    return np.asarray(squares / 2 if probabilities.shape[1] == 2 else squares)


def confusion(truth: Labelled, predicted: Indices, n_classes: int) -> Floats:
    """[true, predicted] weights."""
    cells = np.bincount(truth.labels * n_classes + predicted, truth.weights, n_classes**2)
    return np.asarray(cells, dtype=np.float64).reshape(n_classes, n_classes)


def score_confusion(name: str, counts: Floats, positive: int) -> Floats:
    """A label metric of [..., true, predicted] weights."""
    hits = np.diagonal(counts, axis1=-2, axis2=-1)
    return score_totals(name, hits, counts.sum(axis=-1), counts.sum(axis=-2), positive)


def score_totals(name: str, hits: Floats, true: Floats, called: Floats, positive: int) -> Floats:
    """A label metric of each class's [..., N] correct, true and predicted weight."""
    return _LABEL_SCORES[name](hits, true, called, positive)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))


def _accuracy(hits: Floats, true: Floats, _called: Floats, _positive: int) -> Floats:
    return _ratio(hits.sum(axis=-1), true.sum(axis=-1))


def _balanced_accuracy(hits: Floats, true: Floats, _called: Floats, _positive: int) -> Floats:
    return _ratio(_ratio(hits, true).sum(axis=-1), (true > 0).sum(axis=-1))


def _f1(hits: Floats, true: Floats, called: Floats, positive: int) -> Floats:
    per_class = _ratio(2 * hits, true + called)
    if hits.shape[-1] == 2:
        return per_class[..., positive]
    return _ratio(per_class.sum(axis=-1), (true + called > 0).sum(axis=-1))


def _mcc(hits: Floats, true: Floats, called: Floats, _positive: int) -> Floats:
    total = true.sum(axis=-1)
    covariance = hits.sum(axis=-1) * total - (true * called).sum(axis=-1)
    spread = (total**2 - (true**2).sum(axis=-1)) * (total**2 - (called**2).sum(axis=-1))
    # One predicted class gives a spread of 0, which rounding can leave slightly off.
    return _ratio(covariance, np.sqrt(np.where(spread > 1e-14 * total**4, spread, 0.0)))


_LABEL_SCORES: dict[str, Callable[[Floats, Floats, Floats, int], Floats]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
    "mcc": _mcc,
}
