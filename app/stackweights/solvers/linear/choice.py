"""Which solver takes which objective."""

from stackweights.solvers.linear.least_squares import LeastSquares
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.linear.problem import Problem, Solver


def make_solver(problem: Problem, objective: Objective) -> Solver:
    if objective.has_dedicated_solver and objective.loss == "least_squares":
        return LeastSquares(problem)
    from stackweights.solvers.linear.conic import Conic

    return Conic(problem, objective)
