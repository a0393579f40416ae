"""Fitting the `Filling` of absent class scores, and the doubt that each estimate leaves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices
from stackweights.core.probabilities import class_sum, softmax
from stackweights.formulas.filling import MOST_FACTORS, Filling, centred_logs
from stackweights.formulas.formula import Formula
from stackweights.formulas.gaps import TEMPERING_FLOOR, Gaps

_SAMPLE_CELLS = 50_000
_DOUBT_ROWS = 250
_MOST_MODELS = 64
_FEWEST_ROWS = 10
_FLOOR = 0.05
_SHARE_FLOOR = 0.2  # of an equal share, where that is less
_SWEEPS = 4
_LEAST_NOISE = 1e-3  # of a model's variance, so that a twin is not trusted without limit
# The estimate of a model with less of the weight than this moves the result too little to matter.
_WORTH_DOUBTING = 0.1
_POWER_STEPS = 4
_LEAST_POWER = 0.05


def fill_gaps(data: Dataset, among: Sequence[int] | None = None) -> tuple[Dataset, Filling | None]:
    """For a method with no way of its own with gaps: rows to fit on, and its `Fitted.filling`."""
    filling = None if data.present is None else fit_filling(data, among)
    return (
        (data, None) if filling is None else (data.with_scores(filling.fill(data.given)), filling)
    )


def fit_filling(data: Dataset, among: Sequence[int] | Indices | None = None) -> Filling | None:
    """For the first few of these models that have enough rows; by default the best covered."""
    counts = np.full(data.n_models, data.n_rows) if data.present is None else data.present.sum(0)
    offered = np.argsort(-counts, kind="stable") if among is None else np.asarray(among, np.intp)
    columns = np.sort(offered[counts[offered] >= _FEWEST_ROWS][:_MOST_MODELS])
    if len(columns) < 2:
        return None
    sample = data.thinned(_SAMPLE_CELLS * data.n_models // len(columns), 500).select(columns)
    floor = min(_FLOOR, _SHARE_FLOOR / data.n_classes)
    present = np.ones((sample.n_rows, len(columns))) if sample.present is None else sample.present
    mass = present * sample.weights[:, None]
    logs = centred_logs(sample.given, floor).transpose(1, 2, 0).copy()
    means = (logs @ mass.T[:, :, None])[:, :, 0] / np.maximum(mass.sum(axis=0), 1e-300)[:, None]
    logs -= means[:, :, None]
    logs *= np.sqrt(mass.T, order="C")[:, None]
    deviations = logs.reshape(len(columns), -1)
    # Each pair's spreads come from the rows that it shares. From all of a model's rows, they
    # would blur the small differences among close models, which are what the estimate rests on.
    squares = np.einsum("jkn,jkn->jn", logs, logs) @ present
    correlation = deviations @ deviations.T / np.sqrt(np.maximum(squares * squares.T, 1e-300))
    # A pair that shares few rows is shrunk toward no correlation.
    shared = sample.effective_rows * (mass.T @ present)
    loadings, noise = _factorise(correlation * shared / (shared + 1))
    variances = np.diag(squares) / np.maximum(mass.sum(axis=0), 1e-300) / data.n_classes
    variances = np.maximum(variances, 1e-100)
    return Filling(columns, means, loadings * np.sqrt(variances)[:, None], noise * variances, floor)


def _factorise(correlation: Floats) -> tuple[Floats, Floats]:
    """[C, R] loadings and [C] noise, by a few rounds of maximum-likelihood factor analysis."""
    np.fill_diagonal(correlation, 1.0)
    # Pairs are measured on different rows, so their correlations may contradict each other.
    sizes, axes = np.linalg.eigh(correlation)
    sizes = np.maximum(sizes, max(_LEAST_NOISE, -2 * sizes[0]))
    correlation = (axes * sizes) @ axes.T
    noise = 0.7 / np.diag((axes / sizes) @ axes.T)
    rank = min(MOST_FACTORS, len(noise) - 1)
    for _ in range(_SWEEPS):
        roots = np.sqrt(noise)
        sizes, axes = np.linalg.eigh(correlation / np.outer(roots, roots))
        loadings = roots[:, None] * axes[:, -rank:] * np.sqrt(np.maximum(sizes[-rank:] - 1, 0))
        noise = np.maximum(np.diag(correlation) - (loadings**2).sum(axis=1), _LEAST_NOISE)
    # An axis has no sign of its own; fixing one keeps the document the same on every machine.
    loadings *= np.where((loadings**3).sum(axis=0) < 0, -1, 1)
    return loadings, noise


def with_doubts(gaps: Gaps, formula: Formula, data: Dataset, importance: Floats) -> Gaps:
    """Take each important model away in turn, and see how much too confident the result is.

    It should be the mean of what the whole combiner would say, so no label is needed. A model that
    had gaps in the fit needs no doubt: the formula was fitted on its estimates.
    """
    complete = np.ones(data.n_models, bool) if data.present is None else data.present.all(axis=0)
    doubted = np.flatnonzero(complete & (importance >= _WORTH_DOUBTING))
    if not len(doubted) or np.count_nonzero(gaps.consulted(formula)) < 2:
        return gaps
    # Large data can afford more rows, and a rare class needs them.
    cells = max(min(_DOUBT_ROWS * data.scores[0].size, _SAMPLE_CELLS), data.scores.size // 12)
    sample = data.thinned(min(cells, 4 * _SAMPLE_CELLS), fewest_rows=50)
    n_rows = sample.n_rows
    # The same rows with every model, and then without each of the doubted.
    scores = sample.given.take(np.tile(np.arange(n_rows), 1 + len(doubted)))
    present = np.ones(scores.values.shape[:2], bool) if scores.present is None else scores.present
    present[np.arange(n_rows, len(scores)), doubted.repeat(n_rows)] = False
    found = gaps.apply(formula, scores.keeping(present, data.target))[1]
    whole, without = found[:n_rows], found[n_rows:].reshape(len(doubted), n_rows, -1)
    doubts = np.zeros(data.n_models)
    doubts[doubted] = 1 / _best_powers(without, whole, sample.weights) - 1
    return replace(gaps, doubts=doubts)


def _best_powers(probabilities: Floats, wanted: Floats, weights: Floats) -> Floats:
    """[D] up to 1, that bring each of [D, n, N] closest to [n, N], by Newton's method."""
    logs = np.log(probabilities + TEMPERING_FLOOR)
    observed = class_sum(logs * wanted)[:, :, 0] @ weights
    powers = np.full(len(logs), 0.7)
    for _ in range(_POWER_STEPS):
        tempered = softmax(powers[:, None, None] * logs)
        means = class_sum(tempered * logs)
        variances = class_sum(tempered * (logs - means) ** 2)[:, :, 0] @ weights
        step = (means[:, :, 0] @ weights - observed) / np.maximum(variances, 1e-300)
        powers = np.clip(powers - step, np.maximum(powers / 2, _LEAST_POWER), 1.0)
    return powers
