"""Any loss, penalty and constraint, through cvxpy and Clarabel's interior-point method."""

import time
from collections.abc import Iterator, Mapping, Sequence

import cvxpy as cp
import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.core.errors import InputError, SolverError
from stackweights.solvers.linear.conic_terms import (
    Entries,
    Loss,
    MarginLoss,
    SquaredError,
    penalty_expression,
)
from stackweights.solvers.linear.least_squares import measure
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.linear.problem import TOLERANCE, Problem, Solution, Solver, certify
from stackweights.solvers.linear.tying import Custom

_TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-9, "max_threads": 1}
# Exponential and power cones can stall near their boundary; shorter steps get past that.
_CAREFUL = {**_TIGHT, "tol_feas": 1e-11, "max_step_fraction": 0.8}
_ATTEMPTS = (_TIGHT, _CAREFUL, {**_CAREFUL, "equilibrate_enable": False})
# Clarabel's dual objective is a lower bound only where its dual point is feasible.
_DUAL_RESIDUAL = 1e-7
# An interior point has no exact zeros. These are tried as shares of the largest weight.
_ZERO_THRESHOLDS = (1.0, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)


class Conic(Solver):
    def __init__(self, problem: Problem, objective: Objective) -> None:
        self.problem, self.objective = problem, objective.simplified()
        self.entries = Entries.of(problem.tying)

    def walk(
        self,
        lambdas: Sequence[float],
        rows: Indices | None,
        tolerance: float,
        start: Solution | None,
    ) -> Iterator[Solution]:
        loss = self._loss(np.arange(len(self.problem.labels)) if rows is None else rows)
        for strength in lambdas:
            if start is not None:
                loss.focus(start.point)
            start = self._solve(loss, strength, tolerance)
            yield start

    def _loss(self, rows: Indices) -> Loss:
        if self.objective.loss == "least_squares":
            return SquaredError(self.entries, measure(self.problem, rows))
        return MarginLoss(self.objective.loss, self.entries, self.problem, rows)

    def _solve(self, loss: Loss, strength: float, tolerance: float) -> Solution:
        started, iterations = time.perf_counter(), 0
        best: Solution | None = None
        least = np.inf
        for settings in _ATTEMPTS:
            # Clarabel's tolerances are absolute below 1, so a retry scales the objective up to 1.
            unit = float(np.clip(least, 1e-8, 1.0))
            while True:
                values, bound, steps = self._run_clarabel(loss, strength, unit, settings)
                iterations += steps
                if not (np.isfinite(values).all() and loss.tighten(values)):
                    break
            if not np.isfinite(values).all():
                continue
            values, objective = self._with_exact_zeros(loss, strength, values)
            status = certify(objective, abs(objective - bound), tolerance, iterations, started)
            if status.status == "optimal" or objective < least:
                best, least = Solution(self.entries.weights(values), status, values), objective
            if status.status == "optimal":
                break
        if best is None:
            message = "The solver broke down on these scores. Rescale them, or use the l2 penalty."
            raise SolverError("solver_failed", message, "method")
        return best

    def _run_clarabel(
        self, loss: Loss, strength: float, unit: float, settings: Mapping[str, object]
    ) -> tuple[Floats, float, int]:
        """The entries' values, a lower bound on the optimum, and the iterations."""
        entries = self.entries
        variables = cp.Variable(entries.matrix.shape[1])
        weights = entries.matrix @ variables + entries.offset
        constraints = [] if self.objective.constraint == "none" else [weights >= 0]
        if self.objective.constraint == "simplex":
            constraints.append(cp.sum(variables) == 1)
        penalty = penalty_expression(self.objective, weights, entries.models)
        program = cp.Problem(
            cp.Minimize((loss.expression(variables) + strength * penalty) / unit), constraints
        )
        # `Problem.solve` would hide the dual objective, and discard an unfinished answer.
        data, chain, inverse = program.get_problem_data(cp.CLARABEL, solver_opts=settings)
        answer = chain.solve_via_data(program, data, solver_opts=settings)
        if "PrimalInfeasible" in str(answer.status) and constraints and (entries.offset < 0).any():
            message = (
                "No weights of the form A·x + b are nonnegative. Change 'b' or the constraint."
            )
            raise InputError("infeasible_tying", message, "method.constraint")
        first = data[cp.settings.PARAM_PROB].var_id_to_col[variables.id]
        values = (
            entries.matrix @ np.array(answer.x[first : first + variables.size]) + entries.offset
        )
        bound = (answer.obj_val_dual + inverse[-1][cp.settings.OFFSET]) * unit
        return values, bound if answer.r_dual <= _DUAL_RESIDUAL else 0.0, answer.iterations

    def _with_exact_zeros(
        self, loss: Loss, strength: float, values: Floats
    ) -> tuple[Floats, float]:
        """The sparsest rounding of `values` that is as good as they are, and its objective."""
        values = self._feasible(values)
        objective = self._value(loss, strength, values)
        for threshold in _ZERO_THRESHOLDS:
            rounded = self._round(values, threshold)
            if rounded is not None:
                value = self._value(loss, strength, rounded)
                if value <= objective * (1 + TOLERANCE / 20):
                    return rounded, value
        return values, objective

    def _round(self, values: Floats, threshold: float) -> Floats | None:
        """Zero the small values, unless the constraint or the tying forbids it."""
        sizes = np.abs(values)
        small = sizes <= threshold * sizes.max()
        if not small.any() or (small.all() and self.objective.constraint == "simplex"):
            return None
        tying = self.problem.tying
        if isinstance(tying, Custom):
            change = self.entries.weights(values * small).reshape(tying.n_classes, -1)
            untied = change - tying.expand(tying.collapse(change))
            if np.abs(untied).max() > 1e-7 * sizes.max():
                return None
        return self._feasible(np.where(small, 0.0, values))

    def _feasible(self, values: Floats) -> Floats:
        if self.objective.constraint != "none":
            values = np.maximum(values, 0.0)
        if self.objective.constraint == "simplex":
            values = values / self.entries.weights(values).sum()
        return values

    def _value(self, loss: Loss, strength: float, values: Floats) -> float:
        penalty = penalty_expression(self.objective, values, self.entries.models)
        return loss.value(values) + strength * float(penalty.value)
