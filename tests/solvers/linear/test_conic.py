"""The general solver against cvxpy on the plain formulas, and its exact zeros."""

import numpy as np
import pytest
from scipy import sparse

from stackweights.core.errors import InputError
from stackweights.solvers.linear import conic
from stackweights.solvers.linear.objective import LOSSES, Objective
from stackweights.solvers.linear.problem import Problem
from stackweights.solvers.linear.tying import BY_TYPE, Custom
from support import linear_oracle as oracle
from support.simulated import as_profiles, simulate

TERMS = [
    (1, {"penalty": "l1"}),
    (1, {"penalty": "group", "constraint": "simplex"}),
    (1, {"constraint": "simplex"}),
    (2, {"penalty": "lp", "p": 1.5}),
    (2, {"penalty": "elastic_net", "l1_ratio": 0.3, "constraint": "nonnegative"}),
    (3, {"penalty": "group"}),
    (3, {"penalty": "lp", "p": 3.0, "constraint": "nonnegative"}),
]


def solve(data, tying, lambdas, **terms):
    shape = data.n_models, data.n_classes
    tied = BY_TYPE[tying](*shape) if isinstance(tying, int) else Custom(*shape, *tying)
    problem = Problem(data.scores, data.labels, data.weights, tied)
    return conic.Conic(problem, Objective(**terms)).path(lambdas)


def check(data, tying, solution, strength, constraint="none", **terms):
    assert solution.status.status == "optimal"
    optimum = oracle.optimum(data, tying, strength, constraint, **terms)
    reached = oracle.objective_at(data, solution.weights, strength, **terms)
    assert solution.status.objective == pytest.approx(optimum, rel=1e-5)
    assert solution.status.objective == pytest.approx(reached, rel=1e-8)
    assert solution.weights.any()
    assert constraint == "none" or solution.weights.min() >= 0
    assert constraint != "simplex" or solution.weights.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(("kind", "terms"), TERMS)
@pytest.mark.parametrize("loss", LOSSES)
def test_reaches_the_optimum(loss, kind, terms):
    data = as_profiles(*simulate(45, 3, 3), np.linspace(1, 4, 45))
    _, solution = solve(data, kind, [1e-1, 1e-2], loss=loss, **terms)
    check(data, kind, solution, 1e-2, loss=loss, **terms)


@pytest.mark.parametrize("loss", LOSSES)
def test_custom_tying_pays_the_penalty_on_the_full_weights(loss):
    data, rng = as_profiles(*simulate(50, 3, 2)), np.random.default_rng(0)
    columns = rng.random((12, 3)) * (rng.random((12, 3)) < 0.4)
    tying = sparse.csc_array(columns[:, [0, 1, 2, 0]]), 0.2 * (rng.random(12) < 0.3)
    terms = {"loss": loss, "penalty": "l1", "constraint": "nonnegative"}
    check(data, tying, solve(data, tying, [1e-2], **terms)[0], 1e-2, **terms)


@pytest.mark.parametrize(("kind", "penalty"), [(1, "l1"), (2, "group"), (3, "group"), (0, "group")])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_dropped_model_has_exact_zeros(loss, kind, penalty):
    scores, labels = simulate(120, 3, 3, signal=3)
    scores[:, 1] = np.random.default_rng(0).dirichlet(np.full(3, 20), 120)
    tying = kind or (oracle.type_matrix(2, 3, 3), np.zeros(27))
    [solution] = solve(as_profiles(scores, labels), tying, [0.1], loss=loss, penalty=penalty)
    by_model = oracle.full_weights(solution.weights, 3, 3).reshape(3, 3, 3).swapaxes(0, 1)
    assert by_model[0].any()
    assert not by_model[1].any()


def test_a_small_weight_on_large_scores_is_not_taken_for_zero():
    scores, labels = simulate(60, 3, 2)
    scores[:, 0] *= 1e5
    data = as_profiles(scores, labels)
    [solution] = solve(data, 1, [1e-3], penalty="l1")
    assert 0 < solution.weights[0] < 1e-4 * solution.weights.max()
    check(data, 1, solution, 1e-3, penalty="l1")


@pytest.mark.parametrize("fixed_row", [0, 1])
def test_a_tying_that_cannot_be_nonnegative_is_refused(fixed_row):
    column, offset = np.zeros((8, 1)), np.zeros(8)
    column[1:3, 0], offset[fixed_row] = (1, -1), -1
    tying = sparse.csc_array(column), offset
    with pytest.raises(InputError, match="nonnegative"):
        solve(as_profiles(*simulate(20, 2, 2)), tying, [1e-2], constraint="nonnegative")


def test_a_solve_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(conic, "_ATTEMPTS", ({"max_iter": 2},))
    data = as_profiles(*simulate(45, 3, 3))
    [solution] = solve(data, 2, [1e-3], penalty="l1")
    excess = solution.status.objective - oracle.optimum(data, 2, 1e-3, penalty="l1")
    assert solution.status.status == "not_converged"
    assert 1e-5 < excess <= solution.status.gap


@pytest.mark.parametrize(
    "terms", [{"penalty": "lp", "p": 1.3}, {"loss": "logistic", "penalty": "group"}]
)
def test_a_tiny_objective_is_still_certified(terms):
    data = as_profiles(*simulate(60, 4, 3, signal=7))
    [solution] = solve(data, 3, [1e-6], **terms)
    assert solution.status.status == "optimal"
    assert solution.status.objective < 1e-4
