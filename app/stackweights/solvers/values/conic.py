"""A `Program` with an lp or group penalty, handed to Clarabel."""

import warnings
from dataclasses import dataclass

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.core.errors import SolverError
from stackweights.solvers.values.interior_point import tidy
from stackweights.solvers.values.program import Optimum, Program

_TOLERANCE = 1e-9
_LOOSE_TOLERANCE = 5e-5  # what Clarabel calls almost solved
_ZERO = 1e-7


@dataclass(frozen=True)
class CurvedPenalty:
    """`strength · Σ ‖block‖₂^power`, over consecutive blocks of `width` weights."""

    strength: float
    power: float = 1.0
    width: int = 1

    def value(self, weights: Floats) -> float:
        lengths = np.linalg.norm(weights.reshape(-1, self.width), axis=1)
        return self.strength * float(np.sum(lengths**self.power))


def minimise_with(penalty: CurvedPenalty, program: Program) -> Optimum:
    import cvxpy as cp

    size, kinks = program.n_weights, program.kinks
    # Clarabel's tolerances are absolute, so the objective is brought near 1.
    share = np.kron(np.eye(size // penalty.width), np.ones(penalty.width))
    scale = min(program.value(w) + penalty.value(w) for w in (0 * share[0], *share))
    scale = scale or 1.0
    weights = cp.Variable(size)
    if penalty.width == 1:
        cost = cp.sum(cp.power(cp.abs(weights), penalty.power, approx=False))
    else:
        cost = cp.sum(cp.norm(cp.reshape(weights, (-1, penalty.width), order="C"), axis=1))
    cost *= penalty.strength / scale
    if len(program.squares):
        squares = program.squares / np.sqrt(scale)
        cost += cp.sum_squares(squares[:, :-1] @ weights - squares[:, -1])
    if len(kinks):
        sizes = kinks.sizes * len(kinks) / scale
        residuals = kinks.targets * sizes - (kinks.rows * sizes[:, None]) @ weights
        cost += (kinks.levels @ residuals + cp.sum(cp.neg(residuals))) / len(kinks)
    constraints = [] if program.constraint == "none" else [weights >= 0]
    if program.constraint == "simplex":
        constraints.append(cp.sum(weights) == 1)
    problem = cp.Problem(cp.Minimize(cost), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):  # An inexact answer shows in its gap.
            problem.solve(cp.CLARABEL, tol_gap_abs=_TOLERANCE, tol_gap_rel=_TOLERANCE)
    except cp.SolverError:
        weights.value = None
    if weights.value is None:
        message = "The general solver failed. Use the l2, l1 or elastic_net penalty."
        raise SolverError("solver_failed", message, "method.penalty")
    found = tidy(program, np.where(np.abs(weights.value) < _ZERO, 0.0, weights.value))
    tolerance = _TOLERANCE if problem.status == cp.OPTIMAL else _LOOSE_TOLERANCE
    return Optimum(found, tolerance * scale, problem.solver_stats.num_iters)
