"""The EnsemSP program in general solvers. Each returns its objective, or None when out of time."""

import warnings
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.speed._problems import Case

TIME_LIMIT = 30.0


class Orderings(NamedTuple):
    pairs: np.ndarray  # [R, 2] the better model first
    reliabilities: np.ndarray


def _margins(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """[n(N − 1), M] each model's lead over each rival class, and the row that each belongs to."""
    rows, rivals = np.nonzero(np.arange(case.scores.shape[2]) != case.labels[:, None])
    return case.scores[rows, :, case.labels[rows]] - case.scores[rows, :, rivals], rows


def clarabel(case: Case, orderings: Orderings, lambda1: float, lambda2: float) -> float | None:
    margins, rows = _margins(case)
    beta, rho = cp.Variable(case.scores.shape[1], nonneg=True), cp.Variable()
    phi = cp.Variable(len(case.labels), nonneg=True)
    psi = cp.pos(beta[orderings.pairs[:, 1]] - beta[orderings.pairs[:, 0]])
    penalty = lambda2 * orderings.reliabilities @ psi / len(orderings.pairs)
    problem = cp.Problem(
        cp.Minimize(-rho + lambda1 * cp.mean(phi) + penalty),
        [margins @ beta + phi[rows] >= rho, cp.sum(beta) == 1],
    )
    with warnings.catch_warnings(action="ignore"):
        problem.solve(solver=cp.CLARABEL, time_limit=TIME_LIMIT)
    return problem.value if problem.status == cp.OPTIMAL else None


def highs(case: Case, orderings: Orderings, lambda1: float, lambda2: float) -> float | None:
    """On the primal, in the unknowns `(β, ρ, φ, ψ)`. Interior point is mostly its faster method."""
    margins, rows = _margins(case)
    (n_rows, n_models, _), n_pairs = case.scores.shape, len(orderings.pairs)
    models = np.eye(n_models)
    slacks = sparse.eye_array(n_rows, format="csr")[rows]
    reversals = models[orderings.pairs[:, 1]] - models[orderings.pairs[:, 0]]
    constraints = sparse.block_array(
        [
            [-margins, np.ones((len(rows), 1)), -slacks, None],
            [reversals, None, None, -sparse.eye_array(n_pairs)],
        ]
    )
    prices = [np.full(n_rows, lambda1 / n_rows), lambda2 * orderings.reliabilities / n_pairs]
    costs = np.concatenate([np.zeros(n_models), [-1.0], *prices])
    bounds = np.tile([0.0, np.inf], (len(costs), 1))
    bounds[n_models, 0] = -np.inf
    result = linprog(
        costs,
        constraints,
        np.zeros(constraints.shape[0]),
        [np.arange(len(costs)) < n_models],
        [1.0],
        bounds,
        method="highs-ipm",
        options={"time_limit": TIME_LIMIT},
    )
    return result.fun if result.success else None
