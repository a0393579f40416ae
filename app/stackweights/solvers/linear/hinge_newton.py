"""Hinge: an augmented Lagrangian method with semismooth Newton steps, in numpy.

Each round rounds off the hinge's corner over a band of margins, shifted by the last duals, and
minimises that piecewise quadratic. Only the rows inside the band have curvature.
"""

import numpy as np

from stackweights.core.dataset import Floats
from stackweights.solvers.linear.hinge_dual import Restricted
from stackweights.solvers.linear.preconditioners import exact_inverse

_FIRST_BAND = 0.3
_NARROWING = 0.2
_NARROWEST = 1e-7
_MOST_STEPS = 300
_SEARCH_STEPS = 30


def solve_by_newton(problem: Restricted, goal: float) -> int:
    """Bring the gap down to `goal`, starting from `problem.point`. Returns the steps taken."""
    rows, costs, point, band = problem.rows, problem.costs, problem.point, _FIRST_BAND
    slack = problem.targets - rows.apply(point)
    # Each dual's share of its cost, before clipping. Steps update it directly, since dividing the
    # slack by a narrow band would magnify its rounding error.
    unclipped = problem.duals / costs + slack / band
    best_gap, is_exact, steps = np.inf, False, 0
    while steps < _MOST_STEPS:
        shares = _clip(unclipped)
        duals = costs * shares
        gradient = point - problem.pull - rows.combine(duals)
        mismatch = float(costs @ np.maximum(slack, 0.0) - duals @ slack)
        residual = float(gradient @ gradient) / 2
        if mismatch + residual < best_gap:
            best_gap, problem.point, problem.duals = mismatch + residual, point, duals
        if steps and not best_gap > goal:
            break
        if residual <= mismatch or (is_exact and mismatch > goal / 2):
            band = max(band * _NARROWING, _NARROWEST)
            unclipped = shares + slack / band
            shares = _clip(unclipped)
            gradient = point - problem.pull - rows.combine(costs * shares)
        inside = np.flatnonzero(shares == unclipped)
        direction = -exact_inverse(rows.take(inside), costs[inside] / band, 1.0, len(point))(
            gradient
        )
        change = rows.apply(direction)
        slope, bend, rates = (
            float(gradient @ direction),
            float(direction @ direction),
            change / band,
        )
        length = _line_search(unclipped, rates, costs * change, shares, slope, bend)
        point, slack = point + length * direction, slack - length * change
        unclipped, is_exact, steps = unclipped - length * rates, length == 1, steps + 1
    return steps


def _clip(shares: Floats) -> Floats:
    return np.minimum(np.maximum(shares, 0.0), 1.0)


def _line_search(
    unclipped: Floats, rates: Floats, pulls: Floats, shares: Floats, slope: float, bend: float
) -> float:
    """The root of the slope along a direction, which is piecewise linear and rises."""
    base = slope + float(pulls @ shares)
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(_SEARCH_STEPS):
        moved = unclipped - length * rates
        clipped = _clip(moved)
        value = base + length * bend - float(pulls @ clipped)
        if abs(value) <= -0.01 * slope:
            break
        low, high = (length, high) if value < 0 else (low, length)
        length -= value / (bend + float(pulls @ (rates * (moved == clipped))) + 1e-300)
        if not low < length < high:
            length = (low + high) / 2 if high < np.inf else 2 * low
    return length
