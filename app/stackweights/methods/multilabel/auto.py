"""`auto` for several labels: one logistic stack for each, shrunk toward what all labels share.

A rare label so gets the weights that suit the common ones, and a common one may depart from them.
"""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Scores
from stackweights.core.fields import Fields
from stackweights.core.limits import Limits
from stackweights.core.probabilities import normalise
from stackweights.formulas.formula import apply_in_blocks, spread_out
from stackweights.formulas.multilabel.chances import Chances, log_odds
from stackweights.formulas.multilabel.rule import LabelCalibration, LabelRule
from stackweights.formulas.multilabel.stack import LabelStack
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.multilabel.calibration import (
    OFFSET,
    SLOPE,
    filled_chances,
    fit_chances,
    with_thresholds,
)
from stackweights.methods.multilabel.cells import Cells, floor_for
from stackweights.solvers.mixture import fit_mixture
from stackweights.solvers.projected_newton import Minimum
from stackweights.solvers.related_logistic import Block, RelatedLogistic, tolerance_at
from stackweights.solvers.status import SolverStatus

_SAMPLE_CELLS = 500_000
_MOST_FEATURE_CELLS = 10_000_000
_MOST_CORRECTED_MODELS = 16
_MOST_THEMES = 16
_ROWS_FOR_EQUAL_WEIGHTS = 5.0  # imagined ones, spread over the models
_CLEAR_SIGNAL = 3.0  # in standard errors
# The pooled probability bends the calibration. The other labels' total says whether labels tend
# to exclude each other or to come together.
_OWN_CHANCE = Block(1, shared=1.0, own=0.3)
_OTHER_LABELS = Block(1, shared=0.5, own=0.1)
_LOG_ODDS = Block(0, shared=0.12, own=0.03)
_PROBABILITIES = Block(0, shared=0.6, own=0.15)
_THEMES = Block(0, shared=0.0, own=0.8)


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    Fields(options, "method", allowed=())
    return Auto()


class Auto:
    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        started, chances = time.perf_counter(), fit_chances(data)
        pool, columns = _pool_models(data.thinned(_SAMPLE_CELLS, fewest_rows=500), chances)
        formula, minimum = _fit_stack(data, LabelRule("mean", pool, chances), columns)
        cells = data.effective_rows * data.n_classes
        status = SolverStatus(
            "optimal" if minimum.gap <= tolerance_at(minimum.value) else "not_converged",
            minimum.value / cells,
            minimum.gap / cells,
            minimum.steps,
            time.perf_counter() - started,
        )
        fitted = with_thresholds(formula, {"name": "auto"}, data, context.metric)
        return replace(fitted, solver=status)


def _pool_models(sample: Dataset, chances: Chances) -> tuple[Floats, Indices]:
    """[M] the most likely mean over all labels, and the models that get terms of their own."""
    each, floor = filled_chances(sample, chances), floor_for(sample)
    signals = signals_of(each, sample)
    is_clear = np.abs(signals) > _CLEAR_SIGNAL
    kept = np.flatnonzero(is_clear) if is_clear.any() else np.arange(sample.n_models)
    likely = np.abs(1 - sample.labels - each.swapaxes(0, 1)[kept]).reshape(len(kept), -1) + floor
    counts = sample.weights.repeat(sample.n_classes) * sample.effective_rows
    weights = fit_mixture(
        np.hstack([likely, np.eye(len(kept)) + 0.1]),
        np.append(counts, np.full(len(kept), _ROWS_FOR_EQUAL_WEIGHTS / len(kept))),
        np.full(len(kept), 1 / len(kept)),
        1e-6,
    ).point
    ranked = kept[np.lexsort((-np.abs(signals[kept]), -weights))][:_MOST_CORRECTED_MODELS]
    # Each keeps a trace of weight, so that it can carry the pool when the others are absent.
    pool = spread_out(normalise(weights + 1e-6 * np.isin(kept, ranked)), kept, sample.n_models)
    return pool, np.sort(ranked)


def signals_of(each: Floats, data: Dataset) -> Floats:
    """[M] each model's covariance with the labels, in standard errors."""
    centred = each - np.tensordot(data.weights, each, 1)
    by_row = np.einsum("njl,nl->jn", centred, data.labels - data.weights @ data.labels)
    return np.asarray(by_row @ data.weights / np.sqrt(by_row**2 @ data.weights**2 + 1e-300))


def _fit_stack(data: Dataset, pool: LabelRule, columns: Indices) -> tuple[LabelStack, Minimum]:
    pooled, floor = apply_in_blocks(pool, data.given)[1], floor_for(data)
    means = data.weights @ pooled
    themes = np.column_stack([np.ones(len(means)), _find_themes(pooled - means, data.weights)])
    blocks = [OFFSET, SLOPE, _OWN_CHANCE, _OTHER_LABELS, replace(_THEMES, size=len(themes.T) - 1)]
    blocks += [replace(block, size=len(columns)) for block in (_LOG_ODDS, _PROBABILITIES)]
    ends = np.cumsum([block.size for block in blocks])
    cells = Cells.choose(data, pooled, _MOST_FEATURE_CELLS // int(ends[-1]))
    features = np.empty((data.n_classes, ends[-1], cells.rows.shape[1]))
    by_theme, chances = ((pooled - means) @ themes).T, pool.chances.select(columns)
    types = tuple(data.score_types[j] for j in columns)
    for label, rows in enumerate(cells.rows):
        given = data.scores[rows, :, label].T[None, columns]
        each, middle = chances.of(Scores(given, types))[0], pooled[rows, label]
        if data.present is not None:
            each = np.where(data.present[rows][:, columns].T, each, middle)
        odds, own = log_odds(middle, floor), middle - means[label]
        # As differences from the pool, these shift weight between models and leave the slope be.
        shifts = log_odds(each, floor) - odds, each - middle
        features[label] = np.vstack([np.ones(len(rows)), odds, own, by_theme[:, rows], *shifts])
        features[label, 3] -= own
    found, minimum = RelatedLogistic(features, cells.outcomes, cells.counts, blocks).solve()
    [offsets], [slopes], [of_own], of_themes, of_odds, of_chances = np.split(
        found.T, ends[[0, 1, 2, 4, 5]]
    )
    of_own = of_own - of_themes[0]
    offsets = offsets - means @ themes @ of_themes - means * of_own
    on_pool = np.outer(pool.weights, of_own - of_chances.sum(axis=0))
    stack = LabelStack(
        pool.weights,
        LabelCalibration(slopes - of_odds.sum(axis=0), offsets, floor),
        spread_out(of_chances, columns, data.n_models) + on_pool,
        spread_out(of_odds, columns, data.n_models),
        themes,
        of_themes,
        pool.chances,
    )
    return stack, minimum


def _find_themes(centred: Floats, weights: Floats) -> Floats:
    """[L, T] the labels themselves if they are few, else their first principal axes."""
    n_labels = centred.shape[1]
    if n_labels <= _MOST_THEMES:
        return np.eye(n_labels)
    from scipy.linalg import eigh

    rows = slice(None, None, 1 + centred.size // _MOST_FEATURE_CELLS)
    scaled = centred[rows] * np.sqrt(weights[rows, None])
    highest = (n_labels - _MOST_THEMES, n_labels - 1)
    return np.ascontiguousarray(eigh(scaled.T @ scaled, subset_by_index=highest)[1])
