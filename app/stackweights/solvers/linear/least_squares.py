"""Least squares: `Σ_i s_i Σ_k (δ(k, y_i) − r_k)² + λ‖w‖²`, from one pass over the scores.

The loss is a quadratic in the weights. Its coefficients are sums over rows, so a fold's are the
total's less those of the rows left out, and each `λ` costs one small solve.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.profiles.data import Floats, Indices
from stackweights.solvers.linear.problem import TOLERANCE, Problem, Solution, certify
from stackweights.solvers.linear.tying import Custom, PerClass, PerModel, Tying, flatten

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums over rows. Types 1 and 2 need only each class's own block of the scores."""

    gram: Floats  # [N, M, M] or [1, M·N, M·N]
    by_label: Floats  # [N, M, 1] or [1, M·N, N]
    mass: float


def measure(problem: Problem, rows: Indices) -> Moments:
    """The moments of `rows`, gathered block by block."""
    _, n_models, n_classes = problem.scores.shape
    own_class = isinstance(problem.tying, PerModel | PerClass)
    blocks, width = (n_classes, n_models) if own_class else (1, n_models * n_classes)
    gram, by_label = (
        np.zeros((blocks, width, width)),
        np.zeros((blocks, width, n_classes // blocks)),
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
            by_label += columns @ targets[:, :, None]
        else:
            gram[0] += scores.T @ scores
            by_label[0] += (targets @ scores).T
    return Moments(gram, by_label, float(problem.sample_weights[rows].sum()))


class LeastSquares:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.total = measure(problem, np.arange(len(problem.labels)))

    def path(
        self,
        lambdas: Sequence[float],
        rows: Indices | None = None,
        tolerance: float = TOLERANCE,
        start: Solution | None = None,
    ) -> list[Solution]:
        started = time.perf_counter()
        tying = self.problem.tying
        gram, linear, constant = _quadratic(tying, self._moments(rows))
        solutions = []
        for strength in lambdas:
            shifted = gram + strength * np.eye(gram.shape[1])
            point = np.linalg.solve(shifted, linear)
            residual = shifted @ point - linear
            objective = constant + strength * tying.fixed_norm + np.vdot(point, residual - linear)
            # The objective is strongly convex, so its gradient bounds the gap.
            gap = float(np.vdot(residual, residual)) / strength
            status = certify(objective, gap, tolerance, 1, started)
            point = point.swapaxes(1, 2).ravel()
            solutions.append(Solution(tying.weights(point), status, point))
        return solutions

    def _moments(self, rows: Indices | None) -> Moments:
        if rows is None:
            return self.total
        left_out = np.ones(len(self.problem.labels), dtype=bool)
        left_out[rows] = False
        if self.problem.sample_weights @ left_out > 0.5:
            return measure(self.problem, rows)
        total, rest = self.total, measure(self.problem, np.flatnonzero(left_out))
        return Moments(
            total.gram - rest.gram, total.by_label - rest.by_label, total.mass - rest.mass
        )


def _quadratic(tying: Tying, moments: Moments) -> tuple[Floats, Floats, float]:
    """`G`, `h` and `c` of the loss `uᵀG u − 2 h·u + c`, in independent blocks as in `Moments`."""
    gram, linear = moments.gram / moments.mass, moments.by_label / moments.mass
    if isinstance(tying, PerModel):
        return gram.mean(axis=0)[None], linear.sum(axis=0)[None] / np.sqrt(len(gram)), 1.0
    if not isinstance(tying, Custom):
        return gram, linear, 1.0
    blocks = map(tying.class_block, range(tying.n_classes))
    tied = tying.whitener.T @ sum(block.T @ gram[0] @ block for block in blocks) @ tying.whitener
    slopes, constant = linear[0].T, 1.0
    if tying.offset is not None:
        fitted = tying.offset @ gram[0]
        slopes, constant = slopes - fitted, 1 + float(np.vdot(tying.offset, fitted - 2 * slopes))
    return tied[None], tying.collapse(slopes)[None, :, None], constant
