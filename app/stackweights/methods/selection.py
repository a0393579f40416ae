"""Forward selection of models, by what each adds to a logarithmic pool."""

from dataclasses import dataclass, replace

import numpy as np

from stackweights.core.dataset import Dataset, Floats, Indices, Mask
from stackweights.core.probabilities import to_probabilities
from stackweights.formulas.blend import BlendFormula, Component
from stackweights.formulas.terms import LogTerm
from stackweights.methods.forward import Selection, Step, promises
from stackweights.methods.method import Fitted
from stackweights.methods.rescaling import fit_scaling
from stackweights.solvers.pools import HELD, LogPool, log_loss, loss_slopes
from stackweights.solvers.temperatures import fit_temperatures

_SAMPLE_CELLS = 300_000
_FLOOR, _SHARE_FLOOR = 0.01, 0.5  # the latter of an equal share, where that is less
_MOST_OFFSETS = 50
_RIDGE = 1.0
# A Newton step that promises this little leaves about its square.
_TOLERANCE, _RELATIVE_TOLERANCE = 1e-4, 0.01
# A quadratic estimate ranks the candidates; this many are then really fitted.
_FIRST_SHORTLIST = 5
_PROMISE_WORTH_A_TRIAL = 4.0  # of the runner-up, at the later steps
_LAST_SHORTLISTED_STEP = 6


@dataclass(frozen=True, eq=False)
class PoolStep(Step):
    offsets: Floats  # [N]
    probabilities: Floats  # [N, n]


class PoolSelection(Selection[PoolStep]):
    def __init__(self, data: Dataset) -> None:
        # Hundreds of offsets would take most of the time, and hardly change which model is next.
        has_offsets = data.n_classes <= _MOST_OFFSETS
        self._offset_ridge = _RIDGE if has_offsets else HELD
        sample = data.thinned(_SAMPLE_CELLS, fewest_rows=1_000 if has_offsets else 300)
        self._scaling = fit_scaling(sample)
        self._labels = sample.labels
        self._counts = sample.weights * data.effective_rows
        each = to_probabilities(sample.scores, sample.score_types, self._scaling)
        self._floor = min(_FLOOR, _SHARE_FLOOR / data.n_classes)
        self._logs = np.ascontiguousarray(np.log(each + self._floor).transpose(1, 2, 0))
        self._logs -= self._logs.mean(axis=1, keepdims=True)
        self._spreads = self._spreads_at(each.mean(axis=1).T)
        self._own_curvature = np.einsum("jc,jc->j", self._spreads, self._spreads) + 2 * _RIDGE
        self._curvatures: dict[int, Floats] = {}

    def _spreads_at(self, fitted: Floats) -> Floats:
        """[M, N·n] whose products are the loss's Hessian in the weights, at these probabilities."""
        mass = fitted * self._counts
        spread = self._logs - np.einsum("jkn,kn->jn", self._logs, fitted)[:, None]
        spread -= np.einsum("jkn,kn->jk", spread, mass)[..., None] / (mass.sum(axis=1)[:, None] + 1)
        spread *= np.sqrt(mass)
        return np.asarray(spread.reshape(len(spread), -1))

    def _curvature(self, model: int) -> Floats:
        """[M] one row of that Hessian. Few rows of it are ever needed."""
        if model not in self._curvatures:
            self._curvatures[model] = self._spreads @ self._spreads[model]
            self._curvatures[model][model] += 2 * _RIDGE
        return self._curvatures[model]

    def blank(self) -> PoolStep:
        shares = np.bincount(self._labels, self._counts, self._logs.shape[1]) + 1
        offsets = (np.log(shares) - np.log(shares).mean()) * (self._offset_ridge < HELD)
        logits = np.broadcast_to(offsets[:, None], self._logs.shape[1:])
        loss, probabilities = log_loss(logits, self._labels, self._counts)
        return PoolStep((), np.empty(0), loss, offsets, probabilities)

    def extend(self, step: PoolStep, allowed: Mask, prices: Floats) -> PoolStep:
        promise = self._promise(step)
        ranked = np.argsort(-promise / prices, kind="stable")
        ranked = ranked[allowed[ranked]]
        if not step.columns:
            return self._begin(step, ranked[:_FIRST_SHORTLIST], prices)
        has_rival = (
            len(ranked) > 1
            and len(step.columns) < _LAST_SHORTLISTED_STEP
            and promise[ranked[1]] > _PROMISE_WORTH_A_TRIAL
        )
        trials = [self._fit(step, int(j), 0.0) for j in ranked[: 1 + has_rival]]
        return max(trials, key=lambda trial: (step.loss - trial.loss) / prices[trial.columns[-1]])

    def _begin(self, blank: PoolStep, shortlist: Indices, prices: Floats) -> PoolStep:
        rows = float(self._counts.sum())
        alone = fit_temperatures(
            self._logs[shortlist], self._labels, self._counts / rows, rows, 2 * self._offset_ridge
        )
        best = int(((blank.loss - rows * alone.losses) / prices[shortlist]).argmax())
        start = replace(blank, offsets=alone.offsets[best] * (self._offset_ridge < HELD))
        return self._fit(start, int(shortlist[best]), float(alone.scales[best]))

    def _promise(self, step: PoolStep) -> Floats:
        residuals = loss_slopes(step.probabilities, self._labels, self._counts)
        slope = -(self._logs.reshape(len(self._logs), -1) @ residuals.ravel())
        chosen = list(step.columns)
        shared = np.reshape([self._curvature(j) for j in chosen], (len(chosen), len(slope)))
        return promises(slope, self._own_curvature, shared, chosen, least=_RIDGE)

    def _fit(self, step: PoolStep, model: int, weight: float) -> PoolStep:
        """With one more model, starting at this weight."""
        columns, size = (*step.columns, model), len(step.columns) + 1
        centre = np.full(size, 1 / size)
        pool = LogPool(self._logs[list(columns)], self._labels, centre, _RIDGE, self._offset_ridge)
        start = np.concatenate([step.weights, [weight], step.offsets])
        point = pool.solve(self._counts, start, _TOLERANCE, _RELATIVE_TOLERANCE).point
        loss, probabilities = log_loss(pool.logits(point), self._labels, self._counts)
        return PoolStep(columns, point[:size], loss, point[size:], probabilities)

    def fitted(self, step: PoolStep) -> Fitted:
        """The step's pool, over its own models in the order chosen."""
        by_class = np.repeat(step.weights[:, None], len(step.offsets), axis=1)
        pool = Component(1.0, step.offsets, log_pool=LogTerm(by_class, self._floor))
        return Fitted(BlendFormula((pool,), self._scaling.select(step.columns)))
