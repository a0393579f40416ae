"""Which of the three hinge solvers takes a working set."""

from typing import TYPE_CHECKING

import numpy as np

from stackweights.core.dataset import Mask
from stackweights.solvers.linear.hinge_dual import Restricted
from stackweights.solvers.linear.hinge_newton import solve_by_newton

if TYPE_CHECKING:
    from stackweights.solvers.linear.hinge_pivots import Basis

_FIRST_SWEEPS = 5
# Pivots and Newton steps factorise a dense matrix of at most this order.
_LARGEST_FACTOR = 6_000
_MOST_SWEEPS = 20_000
_PIVOTS_PER_ROW = 50
# A pivot on a basis of B rows of length L costs this times B² / (L + 20) visits of the descent.
_PIVOT_COST = 0.25


class Strategy:
    """Coordinate descent until it has cost what pivoting would, and pivots from then on.

    Newton takes problems too small to be worth compiling for, and those on which rounding stalls
    the pivots.
    """

    def __init__(self, is_small: bool) -> None:
        self.is_small = is_small
        self.basis: Basis | None = None

    def keep(self, undecided: Mask) -> Mask:
        """Which rows of the working set must open the next one, in their present order."""
        if self.basis is not None:
            members = self.basis.members[: self.basis.size]
            undecided[members] = True
            members[:] = (np.cumsum(undecided) - 1)[members]
        return undecided

    def improve(self, problem: Restricted, goal: float, stalls: int) -> int:
        """Try to bring the gap down to `goal`. `stalls` counts the tries that fell short."""
        if self.is_small or (stalls > 1 and _rank_bound(problem) <= _LARGEST_FACTOR):
            self.basis = None
            return solve_by_newton(problem, goal)
        from stackweights.solvers.linear.hinge_pivots import Basis, solve_by_pivots

        if not stalls or self.basis is None:
            problem.point = problem.dual_point()
        sweeps = 0
        if self.basis is None:
            sweeps, finished = _descend_while_cheaper(problem, goal / 4**stalls)
            if finished:
                return sweeps
            self.basis = Basis()
        most_pivots = _PIVOTS_PER_ROW * len(problem.costs)
        return sweeps + solve_by_pivots(problem, self.basis, goal, most_pivots)


def _count_undecided(problem: Restricted) -> int:
    return int(np.count_nonzero((problem.duals > 0) & (problem.duals < problem.costs)))


def _rank_bound(problem: Restricted) -> int:
    return min(_count_undecided(problem), len(problem.point))


def _descend_while_cheaper(problem: Restricted, goal: float) -> tuple[int, bool]:
    """Returns the sweeps, and whether there is nothing left for pivots to do."""
    from stackweights.solvers.linear.hinge_descent import solve_by_descent

    sweeps = spent = 0
    visits = _FIRST_SWEEPS * len(problem.costs)
    while True:
        done, converged = solve_by_descent(problem, goal, visits)
        sweeps, spent, rank = sweeps + done, spent + visits, _rank_bound(problem)
        if converged or spent > _MOST_SWEEPS * len(problem.costs):
            return sweeps, converged or rank > _LARGEST_FACTOR
        pivot_cost = _PIVOT_COST * rank**2 / (problem.rows.table.shape[1] + 20)
        allowed = _count_undecided(problem) * pivot_cost if rank <= _LARGEST_FACTOR else np.inf
        if allowed < 1.5 * spent:
            return sweeps, False
        visits = int(min(allowed - spent, 3 * spent))
