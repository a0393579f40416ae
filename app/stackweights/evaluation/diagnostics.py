"""Descriptions of a fit: importance, calibration, and how the models' errors go together."""

from collections.abc import Iterable

import numpy as np

from stackweights.core.dataset import Dataset, Floats
from stackweights.core.probabilities import normalise
from stackweights.core.target import Truth
from stackweights.evaluation.report import CalibrationCurve, ErrorCorrelation
from stackweights.formulas.formula import Formula
from stackweights.problems.problem import Baselines, Events, Problem

_SAMPLE_CELLS = 400_000
_FEWEST_ROWS = 500
_MOST_BINS = 10
_FEWEST_BIN_ROWS = 20
_MOST_CORRELATED_MODELS = 40


def importances_of(formulas: Iterable[Formula], data: Dataset) -> list[Floats]:
    """For each formula, [M] shares that sum to 1."""
    sample = data.thinned(_SAMPLE_CELLS, _FEWEST_ROWS)
    return [normalise(formula.influence(sample)) for formula in formulas]


def calibration_curve(events: Events) -> CalibrationCurve:
    """Predicted against observed, in bins of equal size."""
    predicted, weights = events.predicted, events.weights
    n_bins = int(np.clip(len(predicted) // _FEWEST_BIN_ROWS, 1, _MOST_BINS))
    edges = np.quantile(predicted, np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    weight = np.bincount(bins, weights)
    expected = np.bincount(bins, weights * predicted) / weight
    observed = np.bincount(bins, weights * events.observed) / weight
    return {
        "event": events.name,
        "expected_error": float(weight @ np.abs(expected - observed)),
        "bins": [
            {"predicted": float(mean), "observed": float(share), "rows": int(rows)}
            for mean, share, rows in zip(expected, observed, np.bincount(bins), strict=True)
        ],
    }


def error_correlation(
    problem: Problem, baselines: Baselines, importance: Floats
) -> ErrorCorrelation:
    """Between the most important models."""
    columns = np.sort(np.argsort(-importance, kind="stable")[:_MOST_CORRELATED_MODELS]).tolist()
    sample = baselines.data.thinned(_SAMPLE_CELLS)
    truth = Truth(sample.labels, sample.weights, sample.target)
    errors = np.column_stack([problem.errors(truth, baselines.alone(j, sample)) for j in columns])
    deviations = (errors - sample.weights @ errors) * np.sqrt(sample.weights)[:, None]
    lengths = np.linalg.norm(deviations, axis=0)
    deviations /= np.where(lengths > 1e-12 * np.abs(errors).max(axis=0), lengths, np.inf)
    matrix = deviations.T @ deviations
    np.fill_diagonal(matrix, 1.0)
    return {"models": [sample.models[j] for j in columns], "matrix": matrix.round(3).tolist()}
