"""Metrics of how scores order the rows, one class against the rest."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.core.target import Labelled
from stackweights.metrics.metric import Metric, Needs, Scorer, Trial

_MANY_CLASSES = 30
_MOST_ROWS_FOR_A_CLASS = 4  # in a fold; with more, sorting is the faster
_BLOCK_ROWS = 256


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


class Standing(NamedTuple):
    """For each row, in its own class's ranking: the weights that score at least as high."""

    hits: Floats  # of its class
    false_alarms: Floats  # of the others
    tied_false_alarms: Floats  # the part of those that scores just as high
    negatives: Floats  # all the weight of the other classes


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


class MeanOfStandings(RankingMetric):
    """For each class, a mean over its rows. So many classes need no sort for each."""

    @abstractmethod
    def score_standing(self, standing: Standing) -> Floats:
        """[n]"""

    def scorer(self, trial: Trial) -> Scorer:
        labels, values = trial.truth.labels, trial.prediction.values
        is_cheaper = labels.ndim == 1 and all(
            _MANY_CLASSES <= values.shape[1] >= len(labels[rows]) / _MOST_ROWS_FOR_A_CLASS
            and np.ptp(labels[rows]) > 0
            for rows in trial.folds
        )
        if not is_cheaper:
            return super().scorer(trial)

        def score(weights: Floats) -> float:
            totals, sizes = np.zeros((2, values.shape[1]))
            is_own = weights is trial.truth.weights
            standings = trial.once(_standings) if is_own else _standings(trial, weights)
            for rows, standing in zip(trial.folds, standings, strict=True):
                own, shares = weights[rows], np.bincount(labels[rows], weights[rows], len(sizes))
                each = self.score_standing(standing)
                totals += own.sum() * np.bincount(
                    labels[rows], own * each / shares[labels[rows]], len(sizes)
                )
                sizes += own.sum() * (shares > 0)
            return float(np.mean(totals[sizes > 0] / sizes[sizes > 0]))

        return score


def _standings(trial: Trial, weights: Floats | None = None) -> list[Standing]:
    labels, values = trial.truth.labels, trial.prediction.values
    weights = trial.truth.weights if weights is None else weights
    return [_standing(values[rows], labels[rows], weights[rows]) for rows in trial.folds]


def _standing(values: Floats, labels: Indices, weights: Floats) -> Standing:
    found = np.empty((3, len(labels)))
    for start in range(0, len(labels), _BLOCK_ROWS):
        rows = np.arange(start, min(start + _BLOCK_ROWS, len(labels)))
        rivals, own = values.take(labels[rows], axis=1), values[rows, labels[rows]]
        is_ahead, is_other = rivals >= own, labels[:, None] != labels[rows]
        parts = is_ahead & ~is_other, is_ahead & is_other, (rivals == own) & is_other
        found[:, rows] = [np.einsum("n,nr->r", weights, part) for part in parts]
    return Standing(
        found[0], found[1], found[2], weights.sum() - np.bincount(labels, weights)[labels]
    )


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
