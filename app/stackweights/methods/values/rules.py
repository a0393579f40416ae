"""The mean, the median, the best single model and Caruana's greedy selection."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats, row_blocks
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.formulas.values.median import MedianOfValues
from stackweights.formulas.values.weighted import WeightedValues
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.values.basics import alone, filled, finish_for, plain_mean, weighted_sum
from stackweights.methods.values.calibration import calibrated
from stackweights.metrics.metric import Metric

_DEFAULT_ROUNDS = 40
_MOST_ROUNDS = 10_000
_GREEDY_CELLS = 2_000_000
_OF_SQUARED_ERROR = ("rmse", "mse", "r2")


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    allowed = {"greedy": ("rounds", "calibrate"), "best_single": ("calibrate",)}.get(name, ())
    fields = Fields(options, "method", allowed)
    if name == "greedy":
        rounds = fields.integer("rounds", _DEFAULT_ROUNDS, minimum=1, maximum=_MOST_ROUNDS)
        return Greedy(rounds, fields.flag("calibrate", True))
    if name == "best_single":
        return BestSingle(fields.flag("calibrate", True))
    return Median() if name == "median" else Equal()


class Equal:
    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        members, finish = np.ones(data.n_models, dtype=bool), finish_for(data, context.metric)
        return Fitted(plain_mean(members, data.target.width, finish), {"name": "equal"})


class Median:
    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        members, finish = np.ones(data.n_models, dtype=bool), finish_for(data, context.metric)
        return Fitted(MedianOfValues(members, finish), {"name": "median"})


@dataclass(frozen=True)
class BestSingle:
    calibrate: bool = True

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        losses = [context.metric.loss(data, alone(data, j)) for j in range(data.n_models)]
        weights = 1.0 * (np.arange(data.n_models) == np.argmin(losses))
        method = {"name": "best_single", "calibrate": self.calibrate}
        return Fitted(_mean(weights, data, context.metric, self.calibrate), method)


@dataclass(frozen=True)
class Greedy:
    """Add, with replacement, the model that most improves the mean; keep the best round."""

    rounds: int = _DEFAULT_ROUNDS
    calibrate: bool = True

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        metric = context.metric
        is_quadratic = metric.name in _OF_SQUARED_ERROR
        with_each = _by_gram(data) if is_quadratic else _by_metric(data, metric)
        counts = best_counts = np.zeros(data.n_models)
        best_loss = np.inf
        for _ in range(self.rounds if data.n_models > 1 else 1):
            losses = with_each(counts)
            margin = 1e-12 * abs(losses.min())
            # Of tied models, one that is already in goes first.
            pick = int(np.argmax((losses <= losses.min() + margin) * (1 + (counts > 0))))
            counts = counts + (np.arange(data.n_models) == pick)
            if losses[pick] < best_loss - margin:
                best_loss, best_counts = losses[pick], counts
        method = {"name": "greedy", "rounds": self.rounds, "calibrate": self.calibrate}
        return Fitted(_mean(best_counts / best_counts.sum(), data, metric, self.calibrate), method)


def _mean(weights: Floats, data: Dataset, metric: Metric, calibrate: bool) -> WeightedValues:
    formula = weighted_sum(weights, data, finish_for(data, metric))
    return calibrated(formula, data, metric) if calibrate else formula


def _by_gram(data: Dataset) -> Callable[[Floats], Floats]:
    """From the counts so far to [M] mean squared errors with each model added."""
    scores, gram = filled(data)[:, :, 0], np.zeros((data.n_models, data.n_models))
    for rows in row_blocks(scores):
        errors = (scores[rows] - data.labels[rows, None]) * np.sqrt(data.weights[rows, None])
        gram += errors.T @ errors
    return lambda counts: (
        (counts @ gram @ counts + 2 * gram @ counts + gram.diagonal()) / (counts.sum() + 1) ** 2
    )


def _by_metric(data: Dataset, metric: Metric) -> Callable[[Floats], Floats]:
    sample = data.thinned(_GREEDY_CELLS, fewest_rows=10_000)
    by_model = np.ascontiguousarray(filled(sample).swapaxes(0, 1))

    def with_each(counts: Floats) -> Floats:
        total, count = np.tensordot(counts, by_model, 1), counts.sum() + 1
        return np.array([metric.loss(sample, (total + own) / count) for own in by_model])

    return with_each
