"""The calibrated pool with a correction that is linear in the models' log probabilities.

It learns what a mean cannot: that a model is good at one class, that it mistakes one class for
another, or that subtracting it cancels another model's error.
"""

from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.core.parallel import map_folds
from stackweights.formulas.blend import Component
from stackweights.formulas.terms import LogTerm
from stackweights.methods.auto.candidates import (
    Base,
    Candidate,
    held_out_of,
)
from stackweights.methods.auto.folds import Folds
from stackweights.methods.auto.inputs import Inputs
from stackweights.metrics.classification.log_loss import log_losses
from stackweights.solvers.correction import Correction, Curvature
from stackweights.solvers.projected_newton import RELATIVE_TOLERANCE

_FLOOR = 0.1
# On each model's shared weight, on its other weights, and on the pool's scale.
_TIGHT_RIDGES = (1.5, 12.0, 2.0)
_LOOSE_RIDGES = (0.3, 1.5, 0.5)
# These bound the time, and the document at about 3,000 weights for up to 100 classes.
_MOST_MODELS = 32
MOST_CROSSED_CLASSES = 12
_MOST_CROSSED_FEATURES = 256
# These are in summed log loss.
_FOLD_STOP = 0.05
_GAIN_TO_LOOSEN = 5.0
_ALLOWANCE_FOR_FEWER_ROWS = 2.0  # a fold trains on fewer rows, which favours shrinkage
_EVIDENCE_NEEDED = 0.3  # for each weight; chance alone gives 0.5, but shrinkage hides some


@dataclass(frozen=True, eq=False)
class _Trial:
    problem: Correction
    curvature: Curvature
    start: Floats  # the mean of the folds' solutions
    held_out: Floats
    loss: float


class CorrectedPool:
    """Fitted on the folds at once, and on all rows only if it earns a share."""

    def __init__(
        self, inputs: Inputs, folds: Folds, pool: Candidate, base: Base, offset_ridge: float
    ) -> None:
        self._inputs, self._folds, self._pool, self._base = inputs, folds, pool.component, base
        self._is_crossed = inputs.data.n_classes <= MOST_CROSSED_CLASSES
        self._columns = self._choose_columns()
        data, ridges = inputs.data, (*_TIGHT_RIDGES, offset_ridge)
        tight = Correction(self._arrange(), data.labels, data.n_classes, *ridges)
        self._trial = self._validate(tight)
        # Where the correction clearly pays, shrinkage may be holding it back.
        has_paid = self._loss(pool.held_out) - self._trial.loss > _GAIN_TO_LOOSEN
        if has_paid and not folds.are_plenty:
            ridges = (*_LOOSE_RIDGES, offset_ridge)
            loose = self._validate(Correction(tight.features, data.labels, data.n_classes, *ridges))
            if loose.loss < self._trial.loss + _ALLOWANCE_FOR_FEWER_ROWS:
                self._trial = loose

    @property
    def held_out(self) -> Floats:
        return self._trial.held_out

    def _validate(self, problem: Correction) -> _Trial:
        folds, bases = self._folds, self._base.fold_logits
        curvature = problem.curvature(self._base.logits, folds.counts)

        def fit_fold(index: int) -> Floats:
            # From zero: a start fitted on the held-out rows would flatter so many weights.
            counts = folds.training_counts(folds.splits[index])
            return problem.approximate(bases[index], counts, curvature, _FOLD_STOP)

        points = map_folds(fit_fold, range(len(bases)), cells=problem.features.size)
        logits = [problem.logits(*pair) for pair in zip(points, bases, strict=True)]
        held_out = held_out_of(logits, folds, problem.n_classes)
        return _Trial(problem, curvature, np.mean(points, axis=0), held_out, self._loss(held_out))

    def _loss(self, held_out: Floats) -> float:
        rows = self._folds.tested
        losses = log_losses(self._inputs.data.labels[rows], held_out)
        return float(self._folds.counts[rows] @ losses)

    def _choose_columns(self) -> Indices:
        """The pool's models by weight, then the others by their own merit."""
        assert self._pool.linear_pool is not None
        columns, most = self._inputs.columns, _MOST_MODELS
        if self._is_crossed:
            most = min(most, _MOST_CROSSED_FEATURES // self._inputs.data.n_classes)
        return columns[np.argsort(-self._pool.linear_pool.weights[columns], kind="stable")][:most]

    def _arrange(self) -> Floats:
        features = self._inputs.by_class(self._columns, self._features)
        return features.reshape(1, -1, features.shape[2]) if self._is_crossed else features

    def _features(self, probabilities: Floats) -> Floats:
        logs = np.log(probabilities + _FLOOR)
        return np.asarray(logs - (logs.mean(axis=0) if self._is_crossed else np.log(_FLOOR)))

    def finish(self, needed: Mask) -> Candidate:
        """Fit on all rows, once. Models that are not `needed` anyway must show that they help."""
        problem, held_out = self._trial.problem, self.held_out
        base, counts, curvature = self._base.logits, self._folds.counts, self._trial.curvature
        best = problem.solve(base, counts, self._trial.start, curvature, RELATIVE_TOLERANCE)
        rises, freedom = problem.evidence(best.point, curvature)
        kept = needed[self._columns] | (rises > _EVIDENCE_NEEDED * freedom)
        if not kept.all():
            start = problem.restrict(best.point, kept)
            # The old features are as large as the scores: free them before making new ones.
            problem = replace(problem, features=np.empty(0))
            del self._trial
            self._columns = self._columns[kept]
            problem = replace(problem, features=self._arrange())
            curvature = problem.curvature(base, counts)
            best = problem.solve(base, counts, start, curvature, RELATIVE_TOLERANCE)
        return Candidate(self._component(*problem.unpack(best.point)), held_out, best)

    def _component(self, scale: float, weights: Floats, offsets: Floats) -> Component:
        assert self._pool.linear_pool is not None
        data, pooled = self._inputs.data, self._pool.linear_pool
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
