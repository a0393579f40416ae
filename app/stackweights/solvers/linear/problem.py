"""What the linear solvers are given, and what they return."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.linear.tying import Tying
from stackweights.solvers.status import SolverStatus

# A solution is optimal when its duality gap is at most this share of its objective.
TOLERANCE = 1e-6
# Losses start near 1, so rounding hides any gap below this.
_ROUNDING = 1e-15


@dataclass(frozen=True, eq=False)
class Problem:
    scores: Floats  # [n, M, N]
    labels: Indices  # [n]
    sample_weights: Floats  # [n] summing to 1
    tying: Tying
    held_out: Sequence[Indices] = ()  # disjoint rows that folds will leave out; only a hint

    def weights_on(self, rows: Indices | None) -> Floats:
        """[n] sample weights that sum to 1 over `rows`. A fold is a weighting, never a copy."""
        if rows is None:
            return self.sample_weights
        weights = np.zeros(len(self.labels))
        weights[rows] = self.sample_weights[rows]
        weights /= weights.sum()
        return weights


@dataclass(frozen=True, eq=False)
class Solution:
    weights: Floats  # [M], [M, N] or [N, M, N]
    status: SolverStatus
    point: Floats  # the solver's own coordinates, from which it can start another solve


class Solver(ABC):
    """One problem, solved for any rows and strengths of the penalty. Threads may share it."""

    @abstractmethod
    def walk(
        self,
        lambdas: Sequence[float],
        rows: Indices | None,
        tolerance: float,
        start: Solution | None,
    ) -> Iterator[Solution]:
        """A solution for each `λ`, fitted on `rows`. Falling `λ` is the quickest order."""

    def path(
        self,
        lambdas: Sequence[float],
        rows: Indices | None = None,
        tolerance: float = TOLERANCE,
        start: Solution | None = None,
    ) -> list[Solution]:
        """The whole walk."""
        return list(self.walk(lambdas, rows, tolerance, start))


def is_within(gap: float, objective: float, tolerance: float) -> bool:
    return bool(math.isfinite(objective) and gap <= tolerance * objective + _ROUNDING)


def certify(
    objective: float, gap: float, tolerance: float, iterations: int, started: float
) -> SolverStatus:
    """The status of a solve that began at `started` on `time.perf_counter`."""
    return SolverStatus(
        "optimal" if is_within(gap, objective, tolerance) else "not_converged",
        float(objective),
        # No objective is negative, so it also bounds its own error.
        float(max(gap, 0.0) if gap < objective else objective),
        int(iterations),
        time.perf_counter() - started,
    )
