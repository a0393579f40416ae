"""Descriptions of a fit: importance, calibration, and how the models' errors go together."""

from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.probabilities import normalise, to_probabilities
from stackweights.core.scaling import Scaling
from stackweights.formulas.formula import Formula
from stackweights.metrics.scoring import Truth

_SAMPLE_CELLS = 400_000
_MOST_BINS = 10
_FEWEST_BIN_ROWS = 20
_MOST_CORRELATED_MODELS = 40


def importance_of(formula: Formula, data: Dataset) -> Floats:
    """[M] shares that sum to 1."""
    return normalise(formula.influence(data.thinned(_SAMPLE_CELLS)))


def calibration_curve(truth: Truth, probabilities: Floats) -> dict[str, Any]:
    """Predicted against observed frequency, in bins of equal size.

    The event is the positive one of two classes, or else the most probable class being right.
    """
    is_binary = probabilities.shape[1] == 2
    called = truth.positive if is_binary else probabilities.argmax(axis=1)
    predicted = probabilities[np.arange(len(probabilities)), called]
    n_bins = int(np.clip(len(predicted) // _FEWEST_BIN_ROWS, 1, _MOST_BINS))
    edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    weight = np.bincount(bins, truth.weights)
    expected = np.bincount(bins, truth.weights * predicted) / weight
    observed = np.bincount(bins, truth.weights * (truth.labels == called)) / weight
    return {
        "event": "positive_class" if is_binary else "most_probable_class",
        "expected_error": float(weight @ np.abs(expected - observed)),
        "bins": [
            {"predicted": float(mean), "observed": float(share), "rows": int(rows)}
            for mean, share, rows in zip(expected, observed, np.bincount(bins), strict=True)
        ],
    }


def error_correlation(data: Dataset, importance: Floats, scaling: Scaling) -> dict[str, Any]:
    """Correlations of `1 − p(true class)` between the most important models."""
    columns = np.sort(np.argsort(-importance, kind="stable")[:_MOST_CORRELATED_MODELS])
    sample = data.thinned(_SAMPLE_CELLS).select(columns)
    each = to_probabilities(sample.scores, sample.score_types, scaling.select(columns))
    errors = 1 - each[np.arange(sample.n_rows), :, sample.labels]
    deviations = (errors - sample.weights @ errors) * np.sqrt(sample.weights)[:, None]
    lengths = np.linalg.norm(deviations, axis=0)
    deviations /= np.where(lengths > 1e-12, lengths, np.inf)
    matrix = deviations.T @ deviations
    np.fill_diagonal(matrix, 1.0)
    return {"models": list(sample.models), "matrix": matrix.round(3).tolist()}
