"""Metrics of how scores order the rows, one class against the rest."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Mask
from stackweights.core.target import Labelled
from stackweights.metrics.metric import Metric, Needs, Scorer, Trial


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


class RankingMetric(Metric):
    needs: Needs = "probabilities"
    higher_is_better = True

    @abstractmethod
    def score_counts(self, hits: Floats, false_alarms: Floats) -> float:
        """From what `Ranking.cumulate` gives, when there are both positives and negatives."""

    def score_one_sided(self, has_positives: bool) -> float:
        return float(has_positives)

    def score_curve(self, ranking: Ranking, weights: Floats) -> float:
        hits, false_alarms = ranking.cumulate(weights)
        if hits[-1] <= 0 or false_alarms[-1] <= 0:
            return self.score_one_sided(bool(hits[-1] > 0))
        return self.score_counts(hits, false_alarms)

    def score(self, truth: Labelled, values: Floats, decided: NDArray[Any] | None = None) -> float:
        rankings = (Ranking(values[:, k], members_of(truth, k)) for k in ranked_classes(truth))
        return float(np.mean([self.score_curve(one, truth.weights) for one in rankings]))

    def scorer(self, trial: Trial) -> Scorer:
        curves = trial.once(_rank_within_folds)

        def mean_over_folds(folds: list[tuple[slice, Ranking]], weights: Floats) -> float:
            sizes = [weights[rows].sum() for rows, _ in folds]
            scores = [self.score_curve(ranking, weights[rows]) for rows, ranking in folds]
            return float(np.dot(scores, sizes) / sum(sizes))

        return lambda weights: sum(mean_over_folds(one, weights) for one in curves) / len(curves)


def ranked_classes(truth: Labelled) -> list[int]:
    """The classes that a ranking metric averages over."""
    if truth.labels.ndim == 2:
        return np.flatnonzero(truth.labels.any(axis=0)).tolist() or [0]
    if truth.target.width == 2:
        return [truth.target.positive]
    return np.flatnonzero(np.bincount(truth.labels)).tolist()


def members_of(truth: Labelled, k: int) -> Mask:
    """[n] the rows of class `k`, or those that have label `k` among several."""
    return np.asarray(truth.labels[:, k] > 0 if truth.labels.ndim == 2 else truth.labels == k)


def _rank_within_folds(trial: Trial) -> list[list[tuple[slice, Ranking]]]:
    """For each class, a ranking within each fold that has rows both in and outside it.

    Ranking across folds would mix different fits' scales, and put a constant below chance.
    """
    curves = []
    for k in ranked_classes(trial.truth):
        members, scores = members_of(trial.truth, k), trial.prediction.values[:, k]
        folds = [f for f in trial.folds if members[f].any() and not members[f].all()]
        curves.append([(f, Ranking(scores[f], members[f])) for f in folds or [slice(None)]])
    return curves
