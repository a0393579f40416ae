"""The models' predictions as they are, their mean, and the best constant."""

from collections.abc import Sequence

import numpy as np

from stackweights.core.dataset import Dataset, Floats, row_blocks
from stackweights.core.target import Prediction
from stackweights.formulas.values.arithmetic import clipped
from stackweights.formulas.values.weighted import WeightedValues
from stackweights.methods.method import Fitted
from stackweights.methods.values.basics import alone, finish_for, plain_mean, quantile, weighted_sum
from stackweights.metrics.metric import Metric
from stackweights.metrics.values import MeanError, ValueMetric
from stackweights.problems.problem import Baselines

_SAMPLE_CELLS = 500_000


class ValueBaselines(Baselines):
    """Where a single model has a gap, the median of the others stands in for it."""

    def __init__(self, data: Dataset, metric: Metric) -> None:
        super().__init__(data)
        self._metric, self._finish = metric, finish_for(data, metric)

    def mean_of(self, models: Sequence[int]) -> Fitted:
        chosen = np.isin(np.arange(self.data.n_models), models)
        if len(models) == 1:
            return Fitted(weighted_sum(chosen.astype(float), self.data, self._finish))
        return Fitted(plain_mean(chosen, self.data.target.width, self._finish))

    def own_scores(self, metric: Metric) -> Floats:
        data = self.data
        if not isinstance(metric, MeanError) or data.present is not None:
            return super().own_scores(metric)
        # One pass over the rows, where a pass for each model would read them all each time.
        means = np.zeros(data.n_models)
        for rows in row_blocks(data.scores):
            own = clipped(data.scores[rows, :, 0], self._finish.lowest)
            means += data.weights[rows] @ metric.errors(data.labels[rows, None], own)
        return np.sqrt(means) if metric.is_root else means

    def base_rate(self) -> Fitted:
        weights, constant = np.zeros(self.data.n_models), _best_constant(self.data, self._metric)
        return Fitted(WeightedValues(weights, constant, weights > 0, finish=self._finish))

    def alone(self, model: int, rows: Dataset) -> Prediction:
        own = clipped(alone(rows, model), self._finish.lowest)
        if rows.present is not None:
            own = np.where(rows.present.any(axis=1, keepdims=True), own, self.base_values)
        return Prediction(own)


def _best_constant(data: Dataset, metric: Metric) -> Floats:
    """[K] the labels' quantiles, or the kind of mean that scores best."""
    sample = data.thinned(_SAMPLE_CELLS)
    labels, weights = sample.labels, sample.weights
    if data.target.levels:
        return quantile(labels, data.target.levels, weights)
    mean = data.weights @ data.labels
    if isinstance(metric, ValueMetric) and metric.surrogate in ("squared", "poisson"):
        return np.array([mean])
    tried = [mean, *quantile(labels, np.linspace(0, 1, 21).tolist(), weights)]
    if labels.min() >= 0:
        tried.append(np.expm1(weights @ np.log1p(labels)))
    return np.array([min(tried, key=lambda x: metric.loss(sample, np.full((len(labels), 1), x)))])
