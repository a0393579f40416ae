"""Hinge: an augmented Lagrangian method with semismooth Newton steps, in numpy.

Each round rounds off the hinge's corner over a band of margins, shifted by the last duals, and
minimises that piecewise quadratic. Only the rows inside the band have curvature.
"""

from collections.abc import Callable

import numpy as np

from stackweights.profiles.data import Floats
from stackweights.solvers.linear.hinge_dual import Restricted
from stackweights.solvers.linear.rows import Rows

_FIRST_BAND = 0.3
_NARROWING = 0.2
_NARROWEST = 1e-7
_MOST_STEPS = 300
_SEARCH_STEPS = 30


def solve_by_newton(problem: Restricted, goal: float) -> int:
    """Bring the gap down to `goal`, starting from `problem.point`. Returns the steps taken."""
    rows, costs, point = problem.rows, problem.costs, problem.point
    centre = problem.duals / costs
    slack = problem.targets - rows.apply(point)
    best_gap, is_exact, band = np.inf, False, _FIRST_BAND
    for step in range(_MOST_STEPS):
        unclipped = centre + slack / band
        shares = np.minimum(np.maximum(unclipped, 0.0), 1.0)
        duals = costs * shares
        gradient = point - problem.pull - rows.combine(duals)
        mismatch = float(costs @ np.maximum(slack, 0.0) - duals @ slack)
        residual = float(gradient @ gradient) / 2
        if mismatch + residual < best_gap:
            best_gap, problem.point, problem.duals = mismatch + residual, point, duals
        if not best_gap > goal and step:
            break
        if residual <= mismatch or is_exact:
            centre, band = shares, max(band * _NARROWING, _NARROWEST)
            unclipped = centre + slack / band
            shares = np.minimum(np.maximum(unclipped, 0.0), 1.0)
            duals = costs * shares
            gradient = point - problem.pull - rows.combine(duals)
        inside = np.flatnonzero(shares == unclipped)
        direction = -inverse_hessian(rows.take(inside), costs[inside] / band, len(point))(gradient)
        change = rows.apply(direction)
        slope = float(gradient @ direction)
        length = _line_search(
            unclipped, change / band, costs * change, shares, slope, float(direction @ direction)
        )
        is_exact = abs(length - 1) < 1e-6
        point, slack = point + length * direction, slack - length * change
    return step + 1


def inverse_hessian(rows: Rows, curvatures: Floats, n_free: int) -> Callable[[Floats], Floats]:
    """Solves with `I + Xᵀ diag(curvatures) X`, on whichever side of `X` is smaller."""
    if len(curvatures) >= n_free:
        hessian = rows.gram(curvatures)
        hessian.flat[:: n_free + 1] += 1
        return lambda vector: np.linalg.solve(hessian, vector)
    products = rows.products()
    products.flat[:: len(products) + 1] += 1 / curvatures
    return lambda vector: vector - rows.combine(np.linalg.solve(products, rows.apply(vector)))


def _line_search(
    unclipped: Floats, rates: Floats, pulls: Floats, shares: Floats, slope: float, bend: float
) -> float:
    """The root of the slope along a direction, which is piecewise linear and rises."""
    base = slope + float(pulls @ shares)
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(_SEARCH_STEPS):
        moved = unclipped - length * rates
        clipped = np.minimum(np.maximum(moved, 0.0), 1.0)
        value = base + length * bend - float(pulls @ clipped)
        if abs(value) <= -0.01 * slope:
            break
        low, high = (length, high) if value < 0 else (low, length)
        length -= value / (bend + float(pulls @ (rates * (moved == clipped))))
        if not low < length < high:
            length = (low + high) / 2 if high < np.inf else 2 * low
    return length
