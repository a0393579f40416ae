"""What users would otherwise do. Gaps get the mean of the row's other scores."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


def autogluon_selection(
    scores: np.ndarray, labels: np.ndarray, problem: str, metric: Any
) -> np.ndarray:
    """[M] weights from AutoGluon's own `EnsembleSelection`, at its default of 25 rounds."""
    from autogluon.core.metrics import get_metric
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    selection = EnsembleSelection(25, problem, get_metric(metric, problem))
    by_model = [np.ascontiguousarray(model) for model in np.moveaxis(scores, 1, 0)]
    return selection.fit(by_model, labels).weights_


def selection_by_label(scores: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """[m, L] probabilities, from one selection for each label."""
    weights = [
        autogluon_selection(scores[:, :, k], labels[:, k], "binary", "log_loss")
        for k in range(labels.shape[1])
    ]
    return np.einsum("njl,lj->nl", new, weights)


def selection_for_classes(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[M] weights for the log loss."""
    if scores.shape[2] == 2:
        return autogluon_selection(scores[:, :, 1], labels, "binary", "log_loss")
    return autogluon_selection(scores, labels, "multiclass", "log_loss")


def kappa(labels: np.ndarray, predicted: np.ndarray) -> float:
    """With quadratic weights, for classes that are their own positions."""
    by_chance = labels.var() + predicted.var() + (labels.mean() - predicted.mean()) ** 2
    return float(1 - np.mean((labels - predicted) ** 2) / by_chance)


def selection_with_cuts(
    scores: np.ndarray, labels: np.ndarray, new: np.ndarray, metric: str
) -> np.ndarray:
    """[m] grades: the expected grades, selected for `rmse` or `qwk`, cut where Nelder-Mead says."""
    from autogluon.core.metrics import make_scorer
    from scipy.optimize import minimize

    halves = np.arange(labels.max()) + 0.5
    rounded = make_scorer("qwk", lambda y, found: kappa(y, np.searchsorted(halves, found)))
    scores, new = _as_numbers(scores, labels.mean()), _as_numbers(new, labels.mean())
    weights = autogluon_selection(
        scores, labels, "regression", {"qwk": rounded}.get(metric, metric)
    )
    mixed = scores @ weights
    # Ties and flat stretches stall the search, so it also starts where the shares would match.
    matching = np.quantile(mixed, np.cumsum(np.bincount(labels))[:-1] / len(labels))
    searches = (
        minimize(
            lambda cuts: -kappa(labels, np.searchsorted(np.sort(cuts), mixed)),
            start,
            method="Nelder-Mead",
        )
        for start in (halves, matching)
    )
    return np.searchsorted(np.sort(min(searches, key=lambda found: found.fun).x), new @ weights)


def split_conformal(
    scores: np.ndarray, labels: np.ndarray, new: np.ndarray, coverage: float
) -> np.ndarray:
    """MAPIE's [m, 2] intervals or [m, N] sets. Half the rows select, and half conformalise."""
    from mapie.classification import SplitConformalClassifier
    from mapie.regression import SplitConformalRegressor

    first, second = np.array_split(np.random.default_rng(0).permutation(len(labels)), 2)
    flat, new = scores.reshape(len(scores), -1), new.reshape(len(new), -1)
    if scores.ndim == 2:
        weights = autogluon_selection(scores[first], labels[first], "regression", "rmse")
        regressor = SplitConformalRegressor(_Mean(weights), coverage, prefit=True)
        return regressor.conformalize(flat[second], labels[second]).predict_interval(new)[1][..., 0]
    weights = selection_for_classes(scores[first], labels[first])
    classifier = SplitConformalClassifier(_Vote(weights, scores.shape[2]), coverage, prefit=True)
    return classifier.conformalize(flat[second], labels[second]).predict_set(new)[1][..., 0]


class _Mean(RegressorMixin, BaseEstimator):
    def __init__(self, weights: np.ndarray) -> None:
        self.weights = self.weights_ = weights
        self.n_features_in_ = len(weights)

    def fit(self, scores: np.ndarray, labels: np.ndarray) -> "_Mean":
        return self

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return scores @ self.weights


class _Vote(ClassifierMixin, BaseEstimator):
    def __init__(self, weights: np.ndarray, n_classes: int) -> None:
        self.weights, self.n_classes, self.classes_ = weights, n_classes, np.arange(n_classes)
        self.n_features_in_ = len(weights) * n_classes

    def fit(self, scores: np.ndarray, labels: np.ndarray) -> "_Vote":
        return self

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        mixed = self.weights @ scores.reshape(len(scores), -1, self.n_classes)
        return mixed / mixed.sum(axis=1, keepdims=True)

    def predict(self, scores: np.ndarray) -> np.ndarray:
        return self.predict_proba(scores).argmax(axis=1)


def _as_numbers(scores: np.ndarray, mean: float) -> np.ndarray:
    numbers = scores if scores.ndim == 2 else scores @ np.arange(scores.shape[2])
    counts = (~np.isnan(numbers)).sum(axis=1, keepdims=True)
    others = np.nansum(numbers, axis=1, keepdims=True) / np.maximum(counts, 1)
    return np.where(np.isnan(numbers), np.where(counts, others, mean), numbers)
