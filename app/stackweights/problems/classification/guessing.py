"""Guessing one model's scores from the others'."""

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.probabilities import normalise, softmax, to_probabilities

_SAMPLE_CELLS = 400_000
_FLOOR = 0.01


class Imputer:
    """Predicts one model's scores from the other models', by least squares on log scores."""

    def __init__(self, data: Dataset) -> None:
        sample = data.thinned(_SAMPLE_CELLS)
        logs = self._logs(sample)
        self._means = logs.mean(axis=0)
        flat = (logs - self._means).transpose(1, 0, 2).reshape(data.n_models, -1)
        gram = flat @ flat.T
        self._precision = np.linalg.inv(gram + np.diag(1e-7 * np.diag(gram) + 1e-12))

    @staticmethod
    def _logs(data: Dataset) -> Floats:
        logs = np.log(to_probabilities(data.scores, data.score_types) + _FLOOR)
        margins = np.array(data.score_types) == "margin"
        logs[:, margins] = data.scores[:, margins]
        return np.asarray(logs - logs.mean(axis=2, keepdims=True))

    def impute(self, data: Dataset) -> Floats:
        """[n, M, N] each model's scores as the others predict them, in its own type."""
        logs = self._logs(data)
        surprise = self._precision @ (logs - self._means) / np.diag(self._precision)[:, None]
        predicted = logs - surprise
        padded = softmax(predicted) * (1 + data.n_classes * _FLOOR)
        scores = normalise(np.maximum(padded - _FLOOR, 0))
        types = np.array(data.score_types)
        scores[:, types == "percent"] *= 100
        margins = types == "margin"
        scores[:, margins] = data.scores[:, margins] - surprise[:, margins]
        return scores
