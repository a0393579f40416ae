"""Metrics of predicted classes. With more than two, averages are macro over those with rows."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices
from stackweights.core.target import Labelled, Target
from stackweights.formulas.decision import Decision
from stackweights.metrics.metric import Metric, Needs
from stackweights.metrics.offset_search import search_decision


class ConfusionMetric(Metric):
    """A function of the confusion matrix."""

    needs: Needs = "labels"
    higher_is_better = True

    @abstractmethod
    def score_confusion(self, counts: Floats, target: Target) -> Floats:
        """From [..., true, predicted] weights."""

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        called = values.argmax(axis=1) if decided is None else decided
        return float(self.score_confusion(confusion(truth, called), truth.target))


class TotalsMetric(ConfusionMetric):
    """A function of three totals for each class, which lets a search find its decision rule."""

    has_decision_rule = True

    @abstractmethod
    def score_totals(self, hits: Floats, true: Floats, called: Floats, positive: int) -> Floats:
        """From each class's [..., N] correct, true and predicted weight."""

    def first_offsets(self, shares: Floats) -> Floats:
        """[N] where the search starts, given the classes' shares."""
        return np.zeros(len(shares))

    def score_confusion(self, counts: Floats, target: Target) -> Floats:
        hits = np.diagonal(counts, axis1=-2, axis2=-1)
        return self.score_totals(hits, counts.sum(axis=-1), counts.sum(axis=-2), target.positive)

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        called = values.argmax(axis=1) if decided is None else decided
        hits, true, predicted = (
            np.bincount(positions, weights, values.shape[1]).astype(np.float64)
            for positions, weights in (
                (called, truth.weights * (called == truth.labels)),
                (truth.labels, truth.weights),
                (called, truth.weights),
            )
        )
        return float(self.score_totals(hits, true, predicted, truth.target.positive))

    def fit_decision(self, values: Floats, truth: Labelled) -> Decision:
        return search_decision(values, truth, self.score_totals, self.first_offsets)


def confusion(truth: Labelled, predicted: Indices) -> Floats:
    """[true, predicted] weights."""
    n_classes = truth.target.width
    cells = np.bincount(truth.labels * n_classes + predicted, truth.weights, n_classes**2)
    return np.asarray(cells, dtype=np.float64).reshape(n_classes, n_classes)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where the bottom is."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))
