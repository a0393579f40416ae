"""Forward selection of models, by what each adds to a least-squares fit of the middle level."""

import numpy as np

from stackweights.core.dataset import Dataset
from stackweights.formulas.values.weighted import WeightedValues
from stackweights.methods.forward import LeastSquaresSelection, Step
from stackweights.methods.method import Fitted
from stackweights.methods.values.basics import filled, middle_of

_SAMPLE_CELLS = 200_000
_RIDGE = 1e-4  # of a model's own variance
# A mean error beyond this many standard deviations is an offset, whatever the metric.
_PLAIN_OFFSET = 0.5


class ValueSelection(LeastSquaresSelection):
    def __init__(self, data: Dataset) -> None:
        sample = data.thinned(_SAMPLE_CELLS)
        labels, weights = sample.labels, sample.weights
        margin = np.ptp(labels)
        scores = filled(sample)[:, :, middle_of(data)]
        if margin:  # One wild score must not cost a model its place.
            typical = np.median(scores, axis=0)
            margin = np.maximum(margin, 10 * np.median(np.abs(scores - typical), axis=0))
            scores = np.clip(scores, typical - margin, typical + margin)
        table = np.column_stack([scores, labels])
        self._means = weights @ table
        table = (table - self._means) * np.sqrt(weights)[:, None]
        self._covariance = table.T @ table
        self._width = data.target.width
        gram = self._covariance[:-1, :-1]
        gram = gram + np.diag(_RIDGE * gram.diagonal() / data.n_models + 1e-150)
        super().__init__(gram, self._covariance[:-1, -1], self._covariance[-1, -1])

    def fitted(self, step: Step) -> Fitted:
        """The step's weighted mean; or its whole line, if the mean is plainly off."""
        weights = step.weights + 1e-12
        shares, means, intercept = weights / weights.sum(), self._means[list(step.columns)], 0.0
        miss, columns = np.append(shares, -1), [*step.columns, -1]
        squared = miss @ self._covariance[np.ix_(columns, columns)] @ miss
        squared += (self._means[-1] - shares @ means) ** 2
        if squared > (1 + _PLAIN_OFFSET**2) * step.loss:
            shares, intercept = weights, self._means[-1] - weights @ means
        return Fitted(WeightedValues(shares, np.full(self._width, intercept), shares > 0))
