"""Hinge: an active-set method on the dual, compiled.

The basis is a set of independent rows whose margins are held exactly on target, with the Cholesky
factor of their inner products. A pivot moves one violated row's dual, and the basis's duals with
it, until that row is on target too or some dual meets a bound. Unlike coordinate descent, it does
not slow down as `λ` falls or the models grow alike, and the factor serves the next `λ` as it is.
"""

import math

import numpy as np

from stackweights.core.dataset import Floats, Indices, Mask
from stackweights.solvers.compiling import borrowed, compiled, inlined
from stackweights.solvers.linear.hinge_dual import Restricted
from stackweights.solvers.linear.kernels import add, add_row, dot, margin, product

# A sweep takes the rows whose violation is at least this share of the last sweep's worst.
_GREED = 0.4
# Rows on their right side by more than this share of it are set aside for a while.
_FAR = 0.5
# A row that is closer than this to the span of the basis, in squared sine, depends on it.
_DEPENDENT = 1e-13
_ROUNDING = 1e-13


class Basis:
    def __init__(self) -> None:
        self.size = 0
        self.members = np.empty(0, dtype=np.intp)  # rows of the working set; `size` are in use
        self.factor = np.empty((0, 0))  # lower triangular

    def reserve(self, capacity: int) -> None:
        members, factor = np.empty(capacity, dtype=np.intp), np.empty((capacity, capacity))
        used = slice(self.size)
        members[used], factor[used, used] = self.members[used], self.factor[used, used]
        self.members, self.factor = members, factor


def solve_by_pivots(problem: Restricted, basis: Basis, goal: float, most_pivots: int) -> int:
    """Bring the gap down to `goal`, unless rounding prevents it. Returns the pivots."""
    rows, pivots = problem.rows, 0
    weights = problem.point.reshape(-1, rows.table.shape[1])
    while True:
        if basis.size == len(basis.members):
            basis.reserve(basis.size * 3 // 2 + 64)
        in_basis = np.zeros(len(problem.costs), dtype=bool)
        in_basis[basis.members[: basis.size]] = True
        basis.size, done = _pivot(
            rows.table, rows.index, problem.targets, problem.costs, problem.duals, weights,
            basis.members, basis.size, basis.factor, in_basis, np.empty((4, len(basis.members))),
            np.arange(len(in_basis)), goal, most_pivots - pivots,
        )  # fmt: skip
        pivots += done
        if basis.size < len(basis.members):
            return pivots


@inlined
def _solve(factor: Floats, size: int, work: Floats) -> None:
    """Turn `b` in `work[0]` into `L⁻¹b`, and put `(L Lᵀ)⁻¹b` in `work[1]`."""
    half, whole = np.intp(0), np.intp(1)
    for i in range(size):
        work[0, i] = work[1, i] = (work[0, i] - dot(factor, i, work, half, i)) / factor[i, i]
    for i in range(size - 1, -1, -1):
        work[1, i] /= factor[i, i]
        add(work, whole, factor, i, i, -work[1, i])


@inlined
def _remove(members: Indices, size: int, factor: Floats, leaving: int, work: Floats) -> None:
    """Close the gap in the factor, and make it triangular again with Givens rotations."""
    for i in range(leaving, size - 1):
        members[i] = members[i + 1]
        for c in range(i + 2):
            factor[i, c] = factor[i + 1, c]
    # Rows go through the rotations in tiles, since one row's rotations each wait for the last.
    for first in range(leaving, size - 1, 8):
        last = min(first + 8, size - 1)
        for c in range(leaving, last):
            if c >= first:
                length = math.sqrt(factor[c, c] ** 2 + factor[c, c + 1] ** 2)
                work[2, c], work[3, c] = factor[c, c] / length, factor[c, c + 1] / length
            cosine, sine = work[2, c], work[3, c]
            for i in range(max(first, c), last):
                left, right = factor[i, c], factor[i, c + 1]
                factor[i, c] = cosine * left + sine * right
                factor[i, c + 1] = cosine * right - sine * left


@inlined
def _step(
    table: Floats, index: Indices, costs: Floats, duals: Floats, weights: Floats,
    members: Indices, size: int, factor: Floats, in_basis: Mask, work: Floats,
    sign: float, longest: float,
) -> tuple[float, bool]:  # fmt: skip
    """Move the basis's duals along `sign · work[1]`. Returns how far, and whether a row left."""
    length, leaving = longest, -1
    for i in range(size):
        rate = sign * work[1, i]
        room = costs[members[i]] - duals[members[i]] if rate > 0 else duals[members[i]]
        if room < length * abs(rate):
            length, leaving = max(room, 0.0) / abs(rate), i
    for i in range(size):
        duals[members[i]] += sign * length * work[1, i]
        add_row(table, index, members[i], weights, sign * length * work[1, i])
    if leaving >= 0:
        row = members[leaving]
        duals[row], in_basis[row] = costs[row] * (sign * work[1, leaving] > 0), False
        _remove(members, size, factor, leaving, work)
    return length, leaving >= 0


@inlined
def _enter(
    table: Floats, index: Indices, costs: Floats, duals: Floats, weights: Floats,
    members: Indices, size: int, factor: Floats, in_basis: Mask, work: Floats,
    row: int, slack: float, room: float,
) -> tuple[int, int]:  # fmt: skip
    """Pivot until `row` joins the basis or uses up its `room`. Returns the size and the pivots."""
    sign, pivots, blocked = 1.0 if slack > 0 else -1.0, 0, True
    norm = product(table, index, row, row) + 1e-300
    while blocked:
        for i in range(size):
            work[0, i] = product(table, index, row, members[i])
        _solve(factor, size, work)
        bend = max(norm - dot(work, np.intp(0), work, np.intp(0), size), _DEPENDENT * norm)
        length, blocked = _step(
            table, index, costs, duals, weights, members, size, factor, in_basis, work,
            -sign, min(abs(slack) / bend, room),
        )  # fmt: skip
        add_row(table, index, row, weights, sign * length)
        room, slack = room - length, slack - sign * length * bend
        duals[row] = duals[row] + sign * length if room > 0 else costs[row] * (sign > 0)
        size, pivots = size - blocked, pivots + 1
    if room > 0:
        for i in range(size):
            factor[size, i] = work[0, i]
        factor[size, size], members[size], in_basis[row] = math.sqrt(bend), row, True
        size += 1
    return size, pivots


@compiled
def _pivot(
    table: Floats, index: Indices, targets: Floats, costs: Floats, duals: Floats, weights: Floats,
    members: Indices, size: int, factor: Floats, in_basis: Mask, work: Floats, order: Indices,
    goal: float, most_pivots: int,
) -> tuple[int, int]:  # fmt: skip
    """Returns the size of the basis and the pivots. Stops early when the factor is full."""
    table, index, weights = borrowed(table), borrowed(index), borrowed(weights)
    costs, duals, in_basis = borrowed(costs), borrowed(duals), borrowed(in_basis)
    members, factor, work = borrowed(members), borrowed(factor), borrowed(work)
    pivots, blocked = 0, True
    while blocked:  # put the basis back on target
        for i in range(size):
            work[0, i] = targets[members[i]] - margin(table, index, members[i], weights)
        _solve(factor, size, work)
        _, blocked = _step(
            table, index, costs, duals, weights, members, size, factor, in_basis, work, 1.0, 1.0
        )
        size -= blocked
    n_active, least, far = len(order), np.inf, np.inf
    while pivots < most_pivots:
        gap, worst, kept, before = 0.0, 0.0, 0, pivots
        for i in range(n_active):
            row = order[i]
            slack = targets[row] - margin(table, index, row, weights)
            room = costs[row] - duals[row] if slack > 0 else duals[row]
            if room <= 0 and abs(slack) > far:
                continue
            order[i], order[kept] = order[kept], row
            kept += 1
            if room <= 0 or in_basis[row]:
                continue
            gap, worst = gap + room * abs(slack), max(worst, abs(slack))
            if abs(slack) >= least:
                size, done = _enter(
                    table, index, costs, duals, weights, members, size, factor, in_basis, work,
                    row, slack, room,
                )  # fmt: skip
                pivots += done
                if size == len(members):
                    return size, pivots
        if gap > goal and worst > _ROUNDING:
            n_active, least, far = kept, _GREED * worst, _FAR * worst
        elif n_active == len(order) and pivots == before:
            break
        else:
            n_active, least, far = len(order), np.inf, np.inf
    return size, pivots
