"""Iterative solvers on the margins: their first point, and their walk down a list of `λ`."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.linear.margins import Margins
from stackweights.solvers.linear.problem import Problem, Solution, Solver, certify

_SAMPLE_SHARE = 1 / 6
_SCALE_ROWS = 300


class Walker(Protocol):
    """The state of one solve, which the next `λ` starts from."""

    point: Floats

    def solve(self, strength: float, tolerance: float) -> tuple[float, float, int]:
        """The objective, the gap and the iterations."""


# From the margins, the sample weights, the first `λ` and a starting point if there is one.
MakeWalker = Callable[[Margins, Floats, float, Floats | None], Walker]


class Continuation(Solver):
    def __init__(self, problem: Problem, make_walker: MakeWalker) -> None:
        self.problem, self.make_walker = problem, make_walker
        self.margins = Margins(problem.scores, problem.labels, problem.tying)

    def walk(
        self,
        lambdas: Sequence[float],
        rows: Indices | None,
        tolerance: float,
        start: Solution | None,
    ) -> Iterator[Solution]:
        started = time.perf_counter()
        point = None if start is None else start.point
        margins = self.margins.for_many_passes if len(lambdas) > 1 else self.margins
        walker = self.make_walker(margins, self.problem.weights_on(rows), lambdas[0], point)
        for strength in lambdas:
            objective, gap, iterations = walker.solve(strength, tolerance)
            status = certify(objective, gap, tolerance, iterations, started)
            weights = self.margins.tying.weights(walker.point)
            yield Solution(weights, status, walker.point)
            started = time.perf_counter()


def solve_sample(
    make_walker: MakeWalker, margins: Margins, sample_weights: Floats, strength: float
) -> Floats:
    """The solution on a share of the samples, as exact as their number warrants."""
    rows = np.flatnonzero(sample_weights)
    count = 1 + int(len(rows) * _SAMPLE_SHARE)
    rows = np.sort(np.random.default_rng(0).choice(rows, count, replace=False, shuffle=False))
    weights = sample_weights[rows]
    walker = make_walker(margins.take(rows), weights / weights.sum(), strength, None)
    walker.solve(strength, min(1e-2, 0.1 * margins.n_free / count))
    return walker.point


def scaled_sum_rule(
    margins: Margins, sample_weights: Floats, strength: float
) -> tuple[Floats, float]:
    """Equal weights at about their best scale, and the share of the margins that are below 1."""
    step = margins.n_samples // _SCALE_ROWS | 1
    few = margins.take(np.arange(0, margins.n_samples, step)) if step > 1 else margins
    direction = margins.tying.sum_rule()
    values, weights = few.apply(direction), few.spread(sample_weights[::step] * step)
    scales = 2.0 ** np.arange(-4, 4) / (float(np.abs(values).mean()) or 1.0)
    losses = np.maximum(1 - scales[:, None] * values, 0.0) @ weights
    penalties = strength * np.minimum(scales, 1e100) ** 2 * (direction @ direction)
    scale = scales[(losses + penalties).argmin()]
    violated = float(np.mean(scale * values[weights > 0] < 1)) if weights.any() else 0.0
    return direction * scale, violated
