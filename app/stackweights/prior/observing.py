"""What scores that were already measured on the new task say about the other algorithms.

Each quantity of interest, such as "a beat b", is regressed on how the stored tasks differ from the
new one: in the leads among the observed algorithms, and along MLPU's axes. The fit is local,
weighted by similarity, and is read off where those differences are zero. That estimate is a
weighted mean with each task's weight multiplied by `1 + tilt`, so one tilt serves every quantity.
"""

from collections.abc import Mapping

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.prior.history import History
from stackweights.prior.orderings import TaskWeights
from stackweights.prior.tasks import SHARE_METRICS, is_higher_better
from stackweights.prior.weighing import Weighing

# The regression does part of the kernel's work, and needs more tasks than the kernel would keep.
_WIDENING = 0.25
_MOST_YARDSTICKS = 8
_LEAD_RIDGE = 0.01
_AXIS_RIDGE = 0.25
_RIDGE_TASKS = 0.5  # so that a few tasks cannot be bent far
_SOFTNESS = 0.3  # of "beats the best", in usual leads
_TINY = 1e-9


class Observer:
    """Prepared once for some algorithms, to take their scores many times."""

    def __init__(
        self, history: History, weighing: Weighing, metric: str, algorithms: list[str]
    ) -> None:
        self._history, self._metric = history, metric
        self._known = [name for name in algorithms if history.scores(name)[1].any()]
        self._table = self._on_even_scale(history.table(self._known))
        likeness = weighing.likeness
        self._axes, self._axis_ridges = np.empty((0, history.n_tasks)), np.empty(0)
        self._logs = weighing.log_weights
        if likeness.gaps is not None and likeness.variances is not None:
            unsure = likeness.variances.clip(max=0.999)
            self._axes, self._axis_ridges = likeness.gaps, _AXIS_RIDGE + unsure / (1 - unsure)
            self._logs = _WIDENING * likeness.logs + weighing.log_shares
        self.untilted = TaskWeights(self._logs)
        self._shares = self.untilted.shares()
        self._yardsticks = np.argsort(np.isnan(self._table).sum(axis=1), kind="stable")
        self._yardsticks = self._yardsticks[:_MOST_YARDSTICKS]
        leads = np.abs(self._table[:, None] - self._table[self._yardsticks])
        self._usual_lead = float(np.median(leads[leads > 0])) if (leads > 0).any() else 1.0
        self._places = self._mean_leads(self._table)

    def weights(self, scores: Mapping[str, float], noise: float = 0.0) -> TaskWeights:
        """`scores` are higher where better. `noise` is their variance on the even scale."""
        return self.untilted.tilted(self.tilt(scores, noise))

    def tilt(self, scores: Mapping[str, float], noise: float = 0.0) -> Floats:
        """[tasks]. An algorithm that `scores` lacks counts as unknown."""
        own = self._on_even_scale(np.array([scores.get(name, np.nan) for name in self._known]))
        gaps = np.vstack([self._places - self._mean_leads(own[:, None]), self._axes])
        is_known = ~np.isnan(gaps)
        means = np.where(is_known, gaps, 0) @ self._shares / (is_known @ self._shares + _TINY)
        centred = np.where(is_known, gaps - means[:, None], 0)
        lead_ridge = _LEAD_RIDGE + min(noise / self._usual_lead**2, 1e6)
        ridges = np.append(np.full(len(own), lead_ridge), self._axis_ridges)
        ridges += _RIDGE_TASKS * (self._shares @ self._shares)
        covariance = (centred * self._shares) @ centred.T + np.diag(ridges)
        return np.asarray(-np.linalg.solve(covariance, means) @ centred)

    def chances(
        self, scores: Mapping[str, float], untried: list[str], weights: TaskWeights
    ) -> dict[str, float]:
        """Of beating the best of `scores`, for those that have met an algorithm of them.

        They are not yet cut to the range from 0 to 1, so that they still order the hopeless.
        """
        best = self._on_even_scale(np.array(max(scores.values())))
        own = self._on_even_scale(np.array([scores[name] for name in self._known]))
        # On each task, the bar stands as far above the best algorithm that ran there as it is here.
        bar = np.full(self._history.n_tasks, np.nan)
        for j in np.argsort(own, kind="stable"):
            bar = np.where(np.isnan(self._table[j]), bar, self._table[j] + best - own[j])
        leads = self._on_even_scale(self._history.table(untried)) - bar
        beats = 0.5 + 0.5 * np.tanh(leads / (_SOFTNESS * self._usual_lead))
        means = (weights.mean(np.nan_to_num(row), ~np.isnan(row)) for row in beats)
        return {name: p for name, p in zip(untried, means, strict=True) if p is not None}

    def unit(self, scores: Mapping[str, float]) -> float:
        """How many times larger these losses are than those of the stored tasks."""
        own = self._on_even_scale(np.array([scores[name] for name in self._known]))
        gaps = self._table - own[:, None]
        return float(np.exp(np.nanmedian(gaps))) if len(own) else 1.0

    def _mean_leads(self, table: Floats) -> Floats:
        """[known, tasks] from −1 to 1: how far each algorithm is ahead of the yardsticks."""
        leads = np.tanh((table[:, None] - table[self._yardsticks]) / self._usual_lead)
        counts = (~np.isnan(leads)).sum(axis=1)
        return np.where(counts > 1, np.nansum(leads, axis=1) / counts.clip(1), np.nan)

    def _on_even_scale(self, scores: Floats) -> Floats:
        """So that a lead means the same on easy and hard tasks, and in any unit of the target."""
        if self._metric in SHARE_METRICS:
            return np.asarray(np.sign(scores) * np.arcsin(np.sqrt(np.abs(scores).clip(max=1))))
        if self._metric == "r2":
            return np.asarray(-np.log((1 - scores).clip(_TINY)) / 2)
        if not self._history.higher_is_better and not is_higher_better(self._metric):
            return np.asarray(-np.log((-scores).clip(_TINY)))
        return scores
