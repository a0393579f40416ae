"""`auto` for ordered classes: a cumulative logit, mixed with the `auto` that ignores the order.

The first has one weight for each model, and so learns from few rows. The second learns what the
order does not show, such as that a judge never gives one of the grades.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stackweights.core.dataset import Dataset, Floats, row_blocks
from stackweights.core.limits import Limits
from stackweights.core.splits import Split, make_splits
from stackweights.formulas.decision import Decision
from stackweights.formulas.formula import spread_out
from stackweights.formulas.gaps import Gaps
from stackweights.formulas.graded import GradedFormula, opinions_of, with_consensus
from stackweights.methods import auto
from stackweights.methods.method import FitContext, Fitted, Method, Shape
from stackweights.methods.rescaling import fit_scaling
from stackweights.metrics.classification.log_loss import LogLoss
from stackweights.solvers.cumulative_logit import TOLERANCE, fit_cumulative_logit
from stackweights.solvers.mixture import fit_mixture
from stackweights.solvers.projected_newton import Minimum
from stackweights.solvers.status import SolverStatus

_SAMPLE_CELLS = 2_000_000
_MOST_MODELS = 64
# On the differences between the models' shares of the weight, and on its total.
_RIDGE = 10.0
_TYPICAL_TOTAL = 3.0
_RIDGE_ON_TOTAL = 0.005
_SMALLEST_SLOPE = 1e-9  # so that even a fit on noise uses a model
_SPLITS = 3
_ENOUGH_HELD_OUT_ROWS = 1_500
_IMAGINED_ROWS = 2.0  # that only one of the two parts explains
_SMALLEST_SHARE = 0.1


def parse(name: str, options: Mapping[str, Any], shape: Shape, limits: Limits) -> Method:
    return OrdinalAuto(auto.parse(name, options, shape, limits))


@dataclass(frozen=True)
class OrdinalAuto:
    unordered: Method

    def fit(self, data: Dataset, context: FitContext) -> Fitted:
        if not data.n_rows:
            return self.unordered.fit(data, context)
        fitted = self._fit_probabilities(data, replace(context, metric=LogLoss()))
        if not context.metric.has_decision_rule:
            return replace(fitted, decision=Decision())
        decision = context.metric.fit_decision(_probabilities(fitted, data), data)
        return replace(fitted, decision=decision)

    def _fit_probabilities(self, data: Dataset, context: FitContext) -> Fitted:
        graded = fit_graded(data)
        # A number says nothing but where a row lies in the order.
        are_numbers = set(data.models) <= set(data.target.by_number)
        splits = [] if are_numbers else _few_splits(data, context.seed)
        share = self._unordered_share(data, splits, context) if splits else 0.0
        if share < _SMALLEST_SHARE:
            return graded
        unordered = self.unordered.fit(data, context)
        if share > 1 - _SMALLEST_SHARE:
            return unordered
        assert isinstance(graded.formula, GradedFormula)
        formula = replace(graded.formula, unordered=unordered.formula, unordered_share=share)
        parts = unordered.method.get("components")
        names = ["cumulative_logit", *(parts if isinstance(parts, list) else [])]
        return replace(unordered, formula=formula, method={**unordered.method, "components": names})

    def _unordered_share(self, data: Dataset, splits: list[Split], context: FitContext) -> float:
        """In the mixture that makes held-out rows most likely."""
        by_split = []
        for split in splits:
            train, test = data.take(split.train).thinned(_SAMPLE_CELLS), data.take(split.test)
            fits = self.unordered.fit(train, context), fit_graded(train)
            own = np.arange(test.n_rows), test.labels
            by_split.append([_probabilities(fitted, test)[own] + 1e-9 for fitted in fits])
        weights = data.weights[np.concatenate([split.test for split in splits])]
        counts = np.append(weights * data.effective_rows, [_IMAGINED_ROWS] * 2)
        likelihoods = np.hstack([*by_split, np.eye(2) + 0.1])
        return float(fit_mixture(likelihoods, counts, np.full(2, 0.5), 1e-6).point[0])


def fit_graded(data: Dataset) -> Fitted:
    started, sample = time.perf_counter(), data.thinned(_SAMPLE_CELLS)
    scaling, given = fit_scaling(sample), sample.given
    blocks = [opinions_of(given.take(rows), scaling) for rows in row_blocks(sample.scores)]
    opinions = np.concatenate(blocks)
    mass = sample.weights[:, None] * (1.0 if sample.present is None else sample.present)
    means = (mass * opinions).sum(axis=0) / np.maximum(mass.sum(axis=0), 1e-300)
    # Each model's covariance with the labels, where it gave a score.
    merits = (sample.labels - sample.weights @ sample.labels) @ (mass * (opinions - means))
    columns = np.sort(np.argsort(-merits, kind="stable")[:_MOST_MODELS])
    present = None if sample.present is None else sample.present[:, columns]
    features = with_consensus((opinions - means)[:, columns], present)
    spreads = np.maximum(np.sqrt(sample.weights @ features**2), 1e-6)
    size = len(columns)
    found = _solve(features / spreads, sample)
    # With gaps, every model is part of the consensus that fills them.
    is_kept = np.arange(size) == merits[columns].argmax() if present is None else np.ones(size)
    slopes = np.maximum(found.point[:size] / spreads, _SMALLEST_SLOPE * is_kept)
    formula = GradedFormula(
        spread_out(slopes, columns, data.n_models), means, found.point[size:], scaling
    )
    status = SolverStatus(
        "optimal" if found.gap <= TOLERANCE * max(1.0, found.value) else "not_converged",
        found.value / sample.effective_rows,
        found.gap / sample.effective_rows,
        found.steps,
        time.perf_counter() - started,
    )
    return Fitted(formula, {"name": "auto", "components": ["cumulative_logit"]}, solver=status)


def _solve(features: Floats, data: Dataset) -> Minimum:
    """The sharper the classes, the larger all weights. So a first fit measures their total."""
    size, counts = features.shape[1], data.weights * data.effective_rows
    differences, total = np.eye(size) - 1 / size, _TYPICAL_TOTAL
    for _ in range(2):
        precision = _RIDGE / total**2 * differences + _RIDGE_ON_TOTAL
        found = fit_cumulative_logit(features, data.labels, counts, data.n_classes, precision)
        total = max(float(found.point[:size].sum()), 0.5)
    return found


def _few_splits(data: Dataset, seed: int) -> list[Split]:
    """The last ones, which in a time series train on the most rows."""
    wanted = np.ceil(_SPLITS * _ENOUGH_HELD_OUT_ROWS / data.effective_rows)
    return make_splits(data, seed, _SPLITS)[-int(min(wanted, _SPLITS)) :]


def _probabilities(fitted: Fitted, rows: Dataset) -> Floats:
    return replace(fitted, gaps=Gaps(rows.class_shares, fitted.filling)).predict(rows).values
