"""Forward selection of models, by what each adds to a logarithmic pool.

The pool stands in for the real method, which would be too slow to refit for every candidate.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Mask
from stackweights.core.probabilities import to_probabilities
from stackweights.formulas.blend import BlendFormula, Component
from stackweights.formulas.terms import LogTerm
from stackweights.methods.budget import COST_ROUNDING
from stackweights.methods.method import Fitted
from stackweights.methods.rescaling import fit_scaling
from stackweights.solvers.pools import HELD, LogPool, log_loss

_SAMPLE_CELLS = 300_000
_FLOOR = 0.01
_MOST_OFFSETS = 50
_RIDGE = 1.0
_TOLERANCE = 1e-4
# A quadratic estimate ranks the candidates; this many are then really fitted.
_FIRST_SHORTLIST = 5
_SHORTLIST = 2
_LAST_SHORTLISTED_STEP = 6


@dataclass(frozen=True, eq=False)
class Step:
    """The pool of the models chosen so far."""

    columns: tuple[int, ...]
    point: Floats  # their weights, then the class offsets
    loss: float
    probabilities: Floats  # [N, n]


class ForwardSelection:
    def __init__(self, data: Dataset) -> None:
        # Hundreds of offsets would take most of the time, and hardly change which model is next.
        self._has_offsets = data.n_classes <= _MOST_OFFSETS
        sample = data.thinned(_SAMPLE_CELLS, fewest_rows=1_000 if self._has_offsets else 300)
        self._scaling = fit_scaling(sample)
        self._labels = sample.labels
        self._counts = sample.weights * data.effective_rows
        each = to_probabilities(sample.scores, sample.score_types, self._scaling)
        logs = np.log(each + _FLOOR).transpose(1, 2, 0).copy()
        self._logs = logs - logs.mean(axis=1, keepdims=True)
        self._curvature = self._estimate_curvature(each.mean(axis=1).T)

    def _estimate_curvature(self, fitted: Floats) -> Floats:
        """[M, M] the loss's Hessian in the weights, at the plain average's probabilities."""
        mass = fitted * self._counts
        spread = self._logs - np.einsum("jkn,kn->jn", self._logs, fitted)[:, None]
        spread -= np.einsum("jkn,kn->jk", spread, mass)[..., None] / (mass.sum(axis=1)[:, None] + 1)
        flat = (spread * np.sqrt(mass)).reshape(len(spread), -1)
        return np.asarray(flat @ flat.T + 2 * _RIDGE * np.eye(len(flat)))

    def steps(self, costs: Floats, max_cost: float, per_cost: bool = False) -> Iterator[Step]:
        """Add one affordable model at a time, by its gain or by its gain for its cost."""
        prices = costs + 1e-6 * (costs.max() or 1.0) if per_cost else np.ones(len(costs))
        shares = np.bincount(self._labels, self._counts, self._logs.shape[1]) + 1
        offsets = (np.log(shares) - np.log(shares).mean()) * self._has_offsets
        blank = np.broadcast_to(offsets[:, None], self._logs.shape[1:])
        step = Step((), offsets, *log_loss(blank, self._labels, self._counts))
        while True:
            chosen = list(step.columns)
            allowed = costs + costs[chosen].sum() <= max_cost * COST_ROUNDING
            allowed[chosen] = False
            if not allowed.any():
                return
            step = self._extend(step, allowed, prices)
            yield step

    def _extend(self, step: Step, allowed: Mask, prices: Floats) -> Step:
        size = len(step.columns)
        tries = (
            _FIRST_SHORTLIST if size == 0 else _SHORTLIST if size < _LAST_SHORTLISTED_STEP else 1
        )
        promise = self._promise(step) / prices
        shortlist = [int(j) for j in np.argsort(-promise, kind="stable") if allowed[j]][:tries]
        trials = [self._fit(step, j) for j in shortlist]
        return max(trials, key=lambda trial: (step.loss - trial.loss) / prices[trial.columns[-1]])

    def _promise(self, step: Step) -> Floats:
        """[M] twice what a Newton step on each model would save; negative if the model hurts."""
        residuals = step.probabilities * self._counts
        residuals[self._labels, np.arange(len(self._labels))] -= self._counts
        slope = -self._logs.reshape(len(self._logs), -1) @ residuals.ravel()
        chosen = list(step.columns)
        shared = self._curvature[chosen]
        explained = (shared * np.linalg.solve(shared[:, chosen], shared)).sum(axis=0)
        own = np.maximum(np.diag(self._curvature) - explained, _RIDGE)
        return np.asarray(slope * np.abs(slope) / own)

    def _fit(self, step: Step, model: int) -> Step:
        columns = (*step.columns, model)
        size = len(columns)
        ridges = _RIDGE, _RIDGE if self._has_offsets else HELD
        pool = LogPool(self._logs[list(columns)], self._labels, np.full(size, 1 / size), *ridges)
        start = np.insert(step.point, size - 1, 1.0 if size == 1 else 0.0)
        point = pool.solve(self._counts, start, _TOLERANCE).point
        return Step(columns, point, *log_loss(pool.logits(point), self._labels, self._counts))

    def fitted(self, step: Step) -> Fitted:
        """The step's pool, over its own models in the order chosen."""
        weights, offsets = np.split(step.point, [len(step.columns)])
        by_class = np.repeat(weights[:, None], len(offsets), axis=1)
        pool = Component(1.0, offsets, log_pool=LogTerm(by_class, _FLOOR))
        return Fitted(BlendFormula((pool,), self._scaling.select(step.columns)))
