"""Hinge: dual coordinate descent with shrinking (Hsieh and others, 2008), compiled."""

import numpy as np

from stackweights.core.dataset import Floats, Indices
from stackweights.solvers.compiling import borrowed, compiled, inlined
from stackweights.solvers.linear.hinge_dual import Restricted
from stackweights.solvers.linear.kernels import add_row, margin, product

# Rows set aside are looked at again after this many visits for each row of the problem.
_VISITS_BETWEEN_REVIEWS = 10


def solve_by_descent(problem: Restricted, goal: float, most_visits: int) -> tuple[int, bool]:
    """Returns the sweeps, and whether the gap seemed to reach `goal` within so many row visits."""
    rows, count = problem.rows, len(problem.costs)
    weights = problem.point.reshape(-1, rows.table.shape[1])
    return _descend(
        rows.table, rows.index, problem.targets, problem.costs, problem.duals, weights,
        np.arange(count), np.empty(count), goal, most_visits,
    )  # fmt: skip


@inlined
def _shuffle(order: Indices, count: int, state: int) -> int:
    for i in range(count - 1):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        j = i + (state * (count - i) >> 31)
        order[i], order[j] = order[j], order[i]
    return state


@compiled
def _descend(
    table: Floats, index: Indices, targets: Floats, costs: Floats, duals: Floats, weights: Floats,
    order: Indices, norms: Floats, goal: float, most_visits: int,
) -> tuple[int, bool]:  # fmt: skip
    table, index, weights = borrowed(table), borrowed(index), borrowed(weights)
    count = len(order)
    for row in range(count):
        norms[row] = product(table, index, row, row) + 1e-300
    n_active, state, far = count, count, np.inf
    sweeps = visits = reviewed = 0
    while visits < most_visits:
        state = _shuffle(order, n_active, state)
        gap, worst, kept = 0.0, 0.0, 0
        for i in range(n_active):
            row = order[i]
            slack, dual = targets[row] - margin(table, index, row, weights), duals[row]
            room = costs[row] - dual if slack > 0 else dual
            if room > 0:
                gap += room * abs(slack)
                worst = max(worst, abs(slack))
                duals[row] = min(max(dual + slack / norms[row], 0.0), costs[row])
                add_row(table, index, row, weights, duals[row] - dual)
            elif abs(slack) > far:
                continue
            order[i], order[kept] = order[kept], row
            kept += 1
        sweeps, visits = sweeps + 1, visits + n_active
        if gap <= goal and n_active == count:
            return sweeps, True
        n_active, far = kept, worst
        if gap <= goal or visits - reviewed > _VISITS_BETWEEN_REVIEWS * count:
            n_active, reviewed = count, visits
    return sweeps, False
