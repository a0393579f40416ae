"""Least squares: `Σ_i s_i Σ_k (δ(k, y_i) − r_k)² + λ‖w‖²`, from one pass over the scores.

The loss is a quadratic in the weights. Its coefficients are sums over rows, so a fold's are the
total's less those of the rows left out, and each `λ` costs one small solve.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.linear.problem import Problem, Solution, Solver, certify
from stackweights.solvers.linear.shifted_systems import solve_directly, solve_shifted
from stackweights.solvers.linear.tying import Custom, PerClass, PerModel, Tying, flatten

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums over rows. Types 1 and 2 need only each class's own block of the scores."""

    gram: Floats  # [N, M, M] or [1, M·N, M·N]
    by_label: Floats  # [N, 1, M] or [1, N, M·N]
    mass: float

    def plus(self, other: "Moments", sign: int) -> "Moments":
        join = np.add if sign > 0 else np.subtract
        gram, by_label = join(self.gram, other.gram), join(self.by_label, other.by_label)
        return Moments(gram, by_label, self.mass + sign * other.mass)


def measure(problem: Problem, rows: Indices) -> Moments:
    """The moments of `rows`, gathered block by block."""
    _, n_models, n_classes = problem.scores.shape
    own_class = isinstance(problem.tying, PerModel | PerClass)
    blocks, width = (n_classes, n_models) if own_class else (1, n_models * n_classes)
    gram, by_label = (
        np.zeros((blocks, width, width)),
        np.zeros((blocks, n_classes // blocks, width)),
    )
    step = max(2 * width, _BLOCK_CELLS // (n_models * n_classes))
    for start in range(0, len(rows), step):
        chosen = rows[start : start + step]
        roots = np.sqrt(problem.sample_weights[chosen])
        scores = flatten(problem.scores).take(chosen, axis=0)
        scores *= roots[:, None]
        targets = np.zeros((n_classes, len(chosen)))
        targets[problem.labels[chosen], np.arange(len(chosen))] = roots
        if own_class:
            columns = np.ascontiguousarray(scores.reshape(-1, n_models, n_classes).transpose())
            gram += columns @ columns.swapaxes(1, 2)
            by_label += targets[:, None] @ columns.swapaxes(1, 2)
        else:
            gram[0] += scores.T @ scores
            by_label[0] += targets @ scores
    return Moments(gram, by_label, float(problem.sample_weights[rows].sum()))


class LeastSquares(Solver):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.held_out = [(rows, measure(problem, rows)) for rows in problem.held_out]
        self.total = measure(problem, self._all_but(*problem.held_out))
        for _, moments in self.held_out:
            self.total = self.total.plus(moments, 1)

    def walk(
        self,
        lambdas: Sequence[float],
        rows: Indices | None,
        tolerance: float,
        start: Solution | None,
    ) -> Iterator[Solution]:
        started, tying = time.perf_counter(), self.problem.tying
        gram, linear, constant = _quadratic(tying, self._moments(rows))

        def assess(solved: Floats, shifts: Floats) -> list[Solution]:
            residuals = (solved.reshape(len(gram), -1, gram.shape[1]) @ gram).reshape(solved.shape)
            residuals += shifts[:, None, None] * solved
            residuals -= linear[:, None]
            objectives = _dots(solved, residuals) - np.einsum("bsri,bri->s", solved, linear)
            objectives += constant + shifts * tying.fixed_norm
            # The objective is strongly convex, so its gradient bounds the gap.
            gaps = _dots(residuals, residuals) / shifts
            points = solved.swapaxes(0, 1).reshape(len(shifts), -1)
            return [
                Solution(
                    tying.weights(point), certify(objective, gap, tolerance, 1, started), point
                )
                for point, objective, gap in zip(
                    points, objectives.tolist(), gaps.tolist(), strict=True
                )
            ]

        shifts = np.array(lambdas)
        solutions = assess(solve_shifted(gram, linear, shifts), shifts)
        for i, shift in enumerate(shifts[:, None]):
            if solutions[i].status.status != "optimal":
                [solutions[i]] = assess(solve_directly(gram, linear, shift), shift)
        return iter(solutions)

    def _all_but(self, *parts: Indices) -> Indices:
        is_left = np.ones(len(self.problem.labels), dtype=bool)
        for rows in parts:
            is_left[rows] = False
        return np.flatnonzero(is_left)

    def _moments(self, rows: Indices | None) -> Moments:
        if rows is None:
            return self.total
        left_out = self._all_but(rows)
        # Taking away most of the total would leave mostly rounding error.
        if self.problem.sample_weights[left_out].sum() > 0.5:
            return measure(self.problem, rows)
        known = (moments for part, moments in self.held_out if np.array_equal(part, left_out))
        return self.total.plus(next(known, None) or measure(self.problem, left_out), -1)


def _dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("bsri,bsri->s", left, right))


def _quadratic(tying: Tying, moments: Moments) -> tuple[Floats, Floats, float]:
    """`G`, `h` and `c` of the loss `uᵀG u − 2 h·u + c`, in independent blocks as in `Moments`."""
    gram, linear = moments.gram / moments.mass, moments.by_label / moments.mass
    if isinstance(tying, PerModel):
        return gram.mean(axis=0)[None], linear.sum(axis=0)[None] / np.sqrt(len(gram)), 1.0
    if not isinstance(tying, Custom):
        return gram, linear, 1.0
    blocks = map(tying.class_block, range(tying.n_classes))
    tied = tying.whitener.T @ sum(block.T @ gram[0] @ block for block in blocks) @ tying.whitener
    slopes, constant = linear[0], 1.0
    if tying.offset is not None:
        fitted = tying.offset @ gram[0]
        slopes, constant = slopes - fitted, 1 + float(np.vdot(tying.offset, fitted - 2 * slopes))
    return tied[None], tying.collapse(slopes)[None, None], constant
