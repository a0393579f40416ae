"""The calibrated pool with a correction that is linear in the models' log probabilities.

It learns what a mean cannot: that a model is good at one class, that it mistakes one class for
another, or that subtracting it cancels another model's error.
"""

from dataclasses import replace

import numpy as np

from stackweights.combiners.auto.candidates import (
    RELATIVE_TOLERANCE,
    Base,
    Candidate,
    held_out_of,
)
from stackweights.combiners.auto.folds import Folds
from stackweights.combiners.auto.inputs import Inputs
from stackweights.combiners.blend import Component, LogTerm
from stackweights.parallel import map_folds
from stackweights.profiles.data import Floats, Indices, Mask
from stackweights.solvers.correction import Correction
from stackweights.solvers.projected_newton import Minimum

_FLOOR = 0.1
_SHARED_RIDGE = 3.0
_CLASS_RIDGE = 10.0
_SCALE_RIDGE = 5.0
# These bound the time, and the document at about 3,000 weights for up to 100 classes.
_MOST_MODELS = 32
_MOST_CROSSED_CLASSES = 12
_MOST_CROSSED_FEATURES = 256
_FOLD_STOP = 0.05  # in summed log loss
_EVIDENCE_NEEDED = 0.5


class CorrectedPool:
    """Fitted on the folds at once, and on all rows only if it earns a share."""

    def __init__(
        self, inputs: Inputs, folds: Folds, pool: Component, base: Base, offset_ridge: float
    ) -> None:
        self._inputs, self._folds, self._pool, self._base = inputs, folds, pool, base.logits
        self._offset_ridge = offset_ridge
        self._is_crossed = inputs.data.n_classes <= _MOST_CROSSED_CLASSES
        self._use(self._choose_columns())
        problem = self._problem

        def fit_fold(index: int) -> Floats:
            counts = folds.training_counts(folds.splits[index])
            # From zero: a start fitted on the held-out rows would flatter so many weights.
            return problem.approximate(base.fold_logits[index], counts, self._curvature, _FOLD_STOP)

        points = map_folds(fit_fold, range(len(folds.splits)), cells=problem.features.size)
        logits = [problem.logits(*pair) for pair in zip(points, base.fold_logits, strict=True)]
        self.held_out = held_out_of(logits, folds, inputs.data.n_classes)
        self._start = np.mean(points, axis=0)

    def _choose_columns(self) -> Indices:
        """The pool's models by weight, then the others by their own merit."""
        assert self._pool.linear_pool is not None
        columns, most = self._inputs.columns, _MOST_MODELS
        if self._is_crossed:
            most = min(most, _MOST_CROSSED_FEATURES // self._inputs.data.n_classes)
        return columns[np.argsort(-self._pool.linear_pool.weights[columns], kind="stable")][:most]

    def _use(self, columns: Indices) -> None:
        data = self._inputs.data
        features = self._inputs.by_class(columns, self._features)
        if self._is_crossed:
            features = features.reshape(1, -1, data.n_rows)
        ridges = (_SHARED_RIDGE, _CLASS_RIDGE, _SCALE_RIDGE, self._offset_ridge)
        self._columns = columns
        self._problem = Correction(features, data.labels, data.n_classes, *ridges)
        self._curvature = self._problem.curvature(self._base, self._folds.counts)

    def _features(self, probabilities: Floats) -> Floats:
        logs = np.log(probabilities + _FLOOR)
        return np.asarray(logs - (logs.mean(axis=0) if self._is_crossed else np.log(_FLOOR)))

    def finish(self, needed: Mask) -> Candidate:
        """Fit on all rows. Models that are not `needed` anyway must show that they help."""
        best = self._solve(self._start)
        rises, freedom = self._problem.evidence(best.point, self._curvature)
        kept = needed[self._columns] | (rises > _EVIDENCE_NEEDED * freedom)
        kept[0] = True
        if not kept.all():
            start = self._problem.restrict(best.point, kept)
            del self._problem  # as large as the scores
            self._use(self._columns[kept])
            best = self._solve(start)
        return Candidate(self._component(best.point), self.held_out, best)

    def _solve(self, start: Floats) -> Minimum:
        counts = self._folds.counts
        return self._problem.solve(self._base, counts, start, self._curvature, RELATIVE_TOLERANCE)

    def _component(self, point: Floats) -> Component:
        assert self._pool.linear_pool is not None
        data, pooled = self._inputs.data, self._pool.linear_pool
        scale, weights, offsets = self._problem.unpack(point)
        if self._is_crossed:
            weights = weights.reshape(data.n_classes, data.n_classes, -1).swapaxes(1, 2)
            weights = weights - weights.mean(axis=2, keepdims=True)
        else:
            offsets = offsets - np.log(_FLOOR) * weights.sum(axis=1)
            weights = weights.T
        return Component(
            1.0,
            (1 + scale) * self._pool.offsets + offsets,
            replace(pooled, power=(1 + scale) * pooled.power),
            LogTerm(weights, _FLOOR).widen(self._columns, data.n_models),
        )
