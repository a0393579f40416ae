"""Which solver takes which objective."""

from functools import partial

import numpy as np

from stackweights.solvers.linear.continuation import Continuation
from stackweights.solvers.linear.hinge import Hinge
from stackweights.solvers.linear.least_squares import LeastSquares
from stackweights.solvers.linear.objective import Objective
from stackweights.solvers.linear.problem import Problem, Solver
from stackweights.solvers.linear.smooth import Smooth
from stackweights.solvers.linear.tying import PerClass


def make_solver(problem: Problem, objective: Objective) -> Solver:
    if not objective.has_dedicated_solver:
        from stackweights.solvers.linear.conic import Conic

        return Conic(problem, objective)
    if objective.loss == "least_squares":
        return LeastSquares(problem)
    return Continuation(
        problem, Hinge if objective.loss == "hinge" else partial(Smooth, objective.loss)
    )


def warm_up() -> None:
    """Compile the hinge kernels, or load them from their cache, with a solve that uses them all."""
    rng = np.random.default_rng(0)
    scores, labels = rng.random((600, 4, 4)), rng.integers(4, size=600)
    problem = Problem(scores, labels, np.full(600, 1 / 600), PerClass(4, 4))
    make_solver(problem, Objective()).path([1e-4])
