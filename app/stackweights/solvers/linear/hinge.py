"""Hinge: `Σ_i s_i Σ_k max(0, 1 − (r_y − r_k)) + λ‖w‖²`, on working sets.

Only margins near 1 are in doubt. Those far below it pull with their whole weight and those far
above it not at all, so the solver fixes both, solves for the rest, and checks every margin in one
pass. The gap is the duality gap of the whole problem.
"""

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.linear.continuation import scaled_sum_rule, solve_sample
from stackweights.solvers.linear.hinge_dual import Restricted
from stackweights.solvers.linear.hinge_strategy import Strategy
from stackweights.solvers.linear.margins import Margins
from stackweights.solvers.linear.problem import is_within

_MOST_ROUNDS = 60
_MOST_STALLS = 3
# With more violated margins than both of these, start from the solution on a sample.
_MANY_VIOLATED = 4_000
_MANY_VIOLATED_PER_WEIGHT = 30
# From nothing, a solve is quick while `cost · ‖row‖²` is below this. Smaller `λ` come in strides.
_EASY_STIFFNESS = 2.0
_STRIDE = 30.0
_STRIDE_TOLERANCE = 0.03
_BAND = 2.5
_QUANTILE_SAMPLE = 4_000


class Hinge:
    """A primal point, and duals in units that do not depend on `λ`: `0 ≤ duals ≤ weights`."""

    def __init__(
        self, margins: Margins, sample_weights: Floats, strength: float, start: Floats | None
    ) -> None:
        self.margins, self.weights = margins, margins.spread(sample_weights)
        self.counts: Mask = self.weights > 0
        self.strategy = Strategy(margins.is_small)
        self.places = np.empty(0, dtype=np.intp)  # the working set
        self.duals = np.zeros(len(self.weights))
        self.total = np.zeros(margins.n_free)  # Σ duals · rows
        self.strides: list[float] = []
        if start is None:
            start = self._cold_start(sample_weights, strength)
        self._move_to(start)
        if self._is_large(self._count_violated()):
            self.duals = self.weights * (self.slack > 0)
            self.total = margins.combine(self.duals)

    def solve(self, strength: float, tolerance: float) -> tuple[float, float, int]:
        """The objective, the gap and the iterations."""
        before = sum(self._solve(stride, _STRIDE_TOLERANCE)[2] for stride in self.strides)
        self.strides = []
        objective, gap, iterations = self._solve(strength, tolerance)
        return objective, gap, before + iterations

    def _cold_start(self, sample_weights: Floats, strength: float) -> Floats:
        easy = (
            self.margins.row_norm * float(sample_weights @ sample_weights) / (2 * _EASY_STIFFNESS)
        )
        stride = strength
        strides: list[float] = []
        while stride * np.sqrt(_STRIDE) < easy and len(strides) < 30 and not self.margins.is_small:
            stride *= _STRIDE
            strides.insert(0, stride)
        point, violated_share = scaled_sum_rule(self.margins, sample_weights, stride)
        if self._is_large(violated_share * np.count_nonzero(self.counts)):
            return solve_sample(Hinge, self.margins, sample_weights, strength)
        self.strides = strides
        return point

    def _solve(self, strength: float, tolerance: float) -> tuple[float, float, int]:
        anchor, outside = self.slack, self._choose_working_set()
        best, least, bound = self.point, self._objective(strength), 0.0
        iterations = stalls = 0
        for _ in range(_MOST_ROUNDS):
            goal = tolerance * least
            iterations += self._improve(strength, goal / 2, stalls)
            objective, gap = self._objective(strength), self._gap(strength)
            if is_within(gap, objective, tolerance):
                return objective, gap, iterations
            bound = max(bound, objective - gap)
            if objective < least:
                best, least = self.point, objective
            wrong = np.flatnonzero(((self.slack > 0) != (self.duals > 0)) & outside)
            if len(wrong):
                self._widen(wrong, anchor, outside)
            elif not gap < goal:  # the working set was right, yet its solver fell short
                stalls += 1
                if stalls > _MOST_STALLS:
                    break
        self._move_to(best)
        return least, least - bound, iterations

    def _improve(self, strength: float, goal: float, stalls: int) -> int:
        places, fixed, unit = self.places, self.margins.fixed, 2 * strength
        rows, weights, duals = self.margins.rows(places), self.weights[places], self.duals[places]
        pull = self.total - rows.combine(duals)
        targets = np.ones(len(places)) if fixed is None else 1 - fixed[places]
        if not self._has_fixed_violations(duals):
            pull[:] = 0.0  # it holds only rounding error, which a small `λ` would magnify
        problem = Restricted(
            rows, targets, weights / unit, pull / unit, duals / unit, self.point.copy()
        )
        iterations = self.strategy.improve(problem, goal / unit, stalls)
        self.duals[places] = duals = weights * np.clip(problem.duals / problem.costs, 0.0, 1.0)
        self.total = pull + rows.combine(duals)
        self._move_to(problem.point)
        return iterations

    def _has_fixed_violations(self, working_duals: Floats) -> bool:
        return bool(np.count_nonzero(self.duals > 0) > np.count_nonzero(working_duals))

    def _move_to(self, point: Floats) -> None:
        margins = self.margins.at(point)
        self.point, self.slack = point, np.subtract(1.0, margins, out=margins)
        self.loss = float(self.weights @ np.maximum(self.slack, 0.0))

    def _objective(self, strength: float) -> float:
        return self.loss + strength * float(self.point @ self.point + self.margins.tying.fixed_norm)

    def _gap(self, strength: float) -> float:
        distance = self.point - self.total / (2 * strength)
        return self.loss - float(self.duals @ self.slack - strength * distance @ distance)

    def _count_violated(self) -> int:
        return int(np.count_nonzero((self.slack > 0) & self.counts))

    def _is_large(self, n_violated: float) -> bool:
        return n_violated > max(_MANY_VIOLATED, _MANY_VIOLATED_PER_WEIGHT * self.margins.n_free)

    def _choose_working_set(self) -> Mask:
        """The undecided margins and those nearest to 1. Returns the margins left outside."""
        duals = self.duals[self.places]
        kept = self.places[self.strategy.keep((duals > 0) & (duals < self.weights[self.places]))]
        outside = self.counts.copy()
        outside[kept] = False
        n_violated, n_free = self._count_violated(), self.margins.n_free
        # The margins within sampling error of 1 grow as n^(2/3) (Portnoy and Koenker, 1997).
        size = 100 + int(_BAND * n_violated ** (2 / 3) * min(n_free, n_violated) ** 0.4)
        if self.margins.is_small:
            distance, size = self.slack, len(outside)
        elif size > n_violated or not self.total.any():
            distance = -self.slack
            size = 100 + 2 * n_violated + min(4 * n_free, self.margins.n_samples)
        else:
            distance = np.abs(self.slack)
        self.places = np.concatenate([kept, _take_smallest(distance, outside, size)])
        return outside

    def _widen(self, wrong: Indices, anchor: Floats, outside: Mask) -> None:
        """Take in the margins that are fixed on the wrong side, and those that may be next."""
        if len(wrong) > 2 * len(self.places):
            # The solution ran off. Take the margins that would have stopped it first.
            distance = np.abs(anchor) / (np.abs(self.slack - anchor) + 1e-100)
            size = len(self.places)
        else:
            distance, size = np.abs(self.slack), len(wrong) + min(2 * len(wrong), len(self.places))
            distance[wrong] = -1.0
        self.places = np.concatenate([self.places, _take_smallest(distance, outside, size)])


def _take_smallest(values: Floats, available: Mask, count: int) -> Indices:
    """The places of about `count` of the smallest available values, which stop being available."""
    step = len(values) // _QUANTILE_SAMPLE | 1
    sample, rank = values[::step][available[::step]], count // step + 8
    limit = np.partition(sample, rank)[rank] if rank < len(sample) else np.inf
    places = np.flatnonzero((values <= limit) & available)
    if len(places) > 2 * count:  # ties, as among hard votes
        places = np.sort(places[np.argpartition(values[places], count)[:count]])
    available[places] = False
    return places
