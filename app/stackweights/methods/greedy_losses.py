"""The loss of a growing mean of models with each model added, from no more than a metric needs."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask, row_blocks
from stackweights.core.probabilities import to_probabilities
from stackweights.core.scaling import Scaling
from stackweights.metrics.classification.brier import Brier
from stackweights.metrics.classification.log_loss import LOG_LOSS_FLOOR, LogLoss
from stackweights.metrics.confusion import ConfusionMetric
from stackweights.metrics.metric import Metric
from stackweights.metrics.ranking import Ranking, RankingMetric, ranked_classes

# So many probabilities at the log loss's floor can be multiplied without underflow.
_FACTORS = 16


class Ensemble(Protocol):
    def losses_with_each(self) -> Floats:
        """[M] the loss of the mean if each model were added once more."""

    def add(self, model: int) -> None: ...


def start_ensemble(data: Dataset, metric: Metric, scaling: Scaling) -> Ensemble:
    """An empty ensemble."""
    blocks = (
        (rows, to_probabilities(data.scores[rows], data.score_types, scaling))
        for rows in row_blocks(data.scores)
    )
    if isinstance(metric, LogLoss):
        return _LogLoss(data, blocks)
    if isinstance(metric, Brier):
        return _Brier(data, blocks)
    if isinstance(metric, ConfusionMetric):
        return _Labels(data, blocks, metric)
    if isinstance(metric, RankingMetric):
        return _Ranks(data, blocks, metric)
    return _AnyMetric(data, blocks, metric)


_Blocks = Iterator[tuple[slice, Floats]]  # rows, and their [rows, M, N] probabilities


class _AnyMetric:
    """Scores every candidate's mean in full."""

    def __init__(self, data: Dataset, blocks: _Blocks, metric: Metric) -> None:
        self._data, self._metric, self._size = data, metric, 0
        self._each = np.empty((data.n_models, data.n_rows, data.n_classes))
        self._total = np.zeros(self._each.shape[1:])
        for rows, block in blocks:
            self._each[:, rows] = block.swapaxes(0, 1)

    def losses_with_each(self) -> Floats:
        means = ((self._total + model) / (self._size + 1) for model in self._each)
        return np.array([self._metric.loss(self._data, mean) for mean in means])

    def add(self, model: int) -> None:
        self._total += self._each[model]
        self._size += 1


class _LogLoss:
    """Needs only the probability of each row's label."""

    def __init__(self, data: Dataset, blocks: _Blocks) -> None:
        self._weights, self._size = data.weights, 0
        self._is_even = _is_even(data.weights)
        self._each, self._total = np.empty((data.n_models, data.n_rows)), np.zeros(data.n_rows)
        for rows, block in blocks:
            self._each[:, rows] = block[np.arange(len(block)), :, data.labels[rows]].T

    def losses_with_each(self) -> Floats:
        size = self._size + 1
        losses = np.full(len(self._each), np.log(size))
        for rows in row_blocks(self._each.T):
            totals = self._each[:, rows] + self._total[rows]
            if self._total[rows].min() < size * LOG_LOSS_FLOOR:
                np.maximum(totals, size * LOG_LOSS_FLOOR, out=totals)
            if self._is_even:
                losses -= self._weights[0] * _sum_of_logs(totals)
            else:
                losses -= np.log(totals, out=totals) @ self._weights[rows]
        return losses

    def add(self, model: int) -> None:
        self._total += self._each[model]
        self._size += 1


def _is_even(weights: Floats) -> bool:
    return bool((weights == weights[0]).all())


def _sum_of_logs(values: Floats) -> Floats:
    """[M] over the last axis, with one logarithm for every `_FACTORS` values."""
    whole = values.shape[1] - values.shape[1] % _FACTORS
    products = values[:, :whole].reshape(len(values), _FACTORS, -1).prod(axis=1)
    return np.asarray(np.log(products).sum(axis=1) + np.log(values[:, whole:].prod(axis=1)))


class _Brier:
    """Is quadratic in the weights, so the products of the models' errors are all that it needs."""

    def __init__(self, data: Dataset, blocks: _Blocks) -> None:
        self._counts = np.zeros(data.n_models)
        self._products = np.zeros((data.n_models, data.n_models))
        for rows, errors in blocks:
            errors[np.arange(len(errors)), :, data.labels[rows]] -= 1
            errors *= np.sqrt(data.weights[rows, None, None])
            by_model = errors.swapaxes(0, 1).reshape(data.n_models, -1)
            self._products += by_model @ by_model.T / (2 if data.n_classes == 2 else 1)

    def losses_with_each(self) -> Floats:
        shared = self._products @ self._counts
        totals = self._counts @ shared + 2 * shared + self._products.diagonal()
        return np.asarray(totals / (self._counts.sum() + 1) ** 2)

    def add(self, model: int) -> None:
        self._counts[model] += 1


class _Labels:
    """Tries the models only on the rows whose label one more of them could change.

    A row's lead over the next class shrinks by at most 1 in a round, so a lead above `t` settles
    its label for `t` rounds. Where all models agree it is settled for good.
    """

    def __init__(self, data: Dataset, blocks: _Blocks, metric: ConfusionMetric) -> None:
        self._data, self._metric = data, metric
        self._each = np.empty_like(data.scores)
        self._total = np.zeros((data.n_rows, data.n_classes))
        self._winners = np.empty(data.n_rows, np.intp)
        self._settled_for = np.empty(data.n_rows)  # rounds
        for rows, block in blocks:
            self._each[rows] = block
            picks = _argmax(block)
            self._winners[rows] = picks[:, 0]
            self._settled_for[rows] = np.where((picks == picks[:, :1]).all(axis=1), np.inf, 0)

    def losses_with_each(self) -> Floats:
        _, n_models, n_classes = self._each.shape
        labels, weights, cells = self._data.labels, self._data.weights, n_classes**2
        is_open = self._settled_for <= 0
        settled = np.bincount(labels * n_classes + self._winners, weights * ~is_open, cells)
        counts = np.tile(settled.astype(np.float64), n_models)
        contested = np.flatnonzero(is_open)
        for part in row_blocks(self._each[: len(contested)]):
            rows = contested[part]
            picks = _argmax(self._each.take(rows, axis=0) + self._total[rows, None])
            picks += n_classes * labels[rows, None] + cells * np.arange(n_models)
            counts += np.bincount(picks.ravel(), weights[rows].repeat(n_models), len(counts))
        confusions = counts.reshape(n_models, n_classes, n_classes)
        scores = self._metric.score_confusion(confusions, self._data.target)
        return -scores if self._metric.higher_is_better else scores

    def add(self, model: int) -> None:
        self._total += self._each[:, model]
        self._settled_for -= 1
        rows = np.flatnonzero(self._settled_for <= 0)
        totals = self._total[rows]
        self._winners[rows] = _argmax(totals)
        totals.sort(axis=1)
        self._settled_for[rows] = np.floor(totals[:, -1] - totals[:, -2] - 1e-9)


def _argmax(values: Floats) -> Indices:
    """Over the last axis, which numpy searches slowly when it is as short as two."""
    if values.shape[-1] == 2:
        return (values[..., 1] > values[..., 0]).astype(np.intp)
    return np.asarray(values.argmax(axis=-1), dtype=np.intp)


class _Ranks:
    """Keeps the classes that the metric ranks, each as one contiguous row per model."""

    def __init__(self, data: Dataset, blocks: _Blocks, metric: RankingMetric) -> None:
        classes = ranked_classes(data)
        self._weights, self._metric = data.weights, metric
        self._rank = _EvenRanking if _is_even(data.weights) else Ranking
        self._is_class = data.labels == np.array(classes)[:, None]
        self._each = np.empty((data.n_models, len(classes), data.n_rows))
        self._total = np.zeros(self._each.shape[1:])
        for rows, block in blocks:
            self._each[:, :, rows] = block[:, :, classes].transpose(1, 2, 0)

    def losses_with_each(self) -> Floats:
        return np.array([-self._score(self._total + model) for model in self._each])

    def _score(self, totals: Floats) -> float:
        rankings = map(self._rank, totals, self._is_class)
        return sum(self._metric.score_curve(one, self._weights) for one in rankings) / len(totals)

    def add(self, model: int) -> None:
        self._total += self._each[model]


class _EvenRanking(Ranking):
    """For rows of equal weight, which need not be followed through the sort.

    Scores that are not negative sort as their bits do, so the unused sign bit makes room for the
    label, and a sort of values is several times faster than one of positions.
    """

    def __init__(self, scores: Floats, is_positive: Mask) -> None:
        keys = scores.view(np.uint64) << 1 | is_positive
        keys.sort()
        keys = keys[::-1]
        self.ends = np.flatnonzero(np.append((keys[1:] ^ keys[:-1]) > 1, True))
        self._hits = np.cumsum((keys & 1).view(np.int64))

    def cumulate(self, weights: Floats) -> tuple[Floats, Floats]:
        """Counts of rows, which every ranking metric divides by their totals."""
        hits, called = np.zeros((2, len(self.ends) + 1))
        hits[1:], called[1:] = self._hits[self.ends], self.ends + 1
        return hits, called - hits
