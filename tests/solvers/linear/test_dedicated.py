"""The dedicated solvers against cvxpy on the formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from stackweights.solvers.linear import hinge, hinge_newton, hinge_strategy, margins, smooth
from stackweights.solvers.linear.choice import make_solver, warm_up
from stackweights.solvers.linear.objective import LOSSES, Objective
from stackweights.solvers.linear.problem import Problem
from stackweights.solvers.linear.tying import BY_TYPE, Custom
from support import linear_oracle as oracle
from support.simulated import as_profiles, simulate


def solver_for(data, tying, loss):
    shape = data.n_models, data.n_classes
    tied = BY_TYPE[tying](*shape) if isinstance(tying, int) else Custom(*shape, *tying)
    return make_solver(Problem(data.scores, data.labels, data.weights, tied), Objective(loss))


def check(data, tying, loss, strength, solution, optimum):
    status = solution.status
    assert status.status == "optimal"
    assert solution.weights.any()
    assert status.objective == pytest.approx(optimum, rel=1e-5, abs=1e-11)
    assert status.objective - status.gap <= optimum * (1 + 1e-7) + 1e-11
    reached = oracle.objective_at(data, solution.weights, strength, loss=loss)
    assert status.objective == pytest.approx(reached, rel=1e-7, abs=1e-14)


def duplicates():
    scores, labels = simulate(60, 2, 3)
    return as_profiles(scores[:, [0, 1, 0, 0]], labels)


def hard_votes():
    scores, labels = simulate(90, 3, 3)
    return as_profiles(np.eye(3)[scores.argmax(axis=2)], labels)


def badly_scaled():
    scores, labels = simulate(60, 3, 3)
    scores[:, 0] = 1e3 * np.log(scores[:, 0])
    scores[:, 2] *= 1e-3
    return as_profiles(scores, labels)


def absent_class():
    scores, labels = simulate(60, 2, 4)
    return as_profiles(scores[labels != 1], labels[labels != 1])


CASES = {
    "two_classes": lambda: as_profiles(*simulate(80, 3, 2)),
    "many_classes": lambda: as_profiles(*simulate(36, 2, 9)),
    "duplicates": duplicates,
    "separable": lambda: as_profiles(*simulate(40, 3, 3, signal=4.5)),
    "hard_votes": hard_votes,
    "sample_weights": lambda: as_profiles(*simulate(60, 3, 3), np.geomspace(1, 1e4, 60)),
    "badly_scaled": badly_scaled,
    "absent_class": absent_class,
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("loss", LOSSES)
def test_reaches_the_optimum_with_and_without_compiled_code(loss, kind, case, monkeypatch):
    data, lambdas = CASES[case](), [1e-2, 1e-5] if loss == "hinge" else [1e-4]
    optima = [oracle.optimum(data, kind, strength, loss=loss) for strength in lambdas]
    for small_cells in (np.inf, 0):
        monkeypatch.setattr(margins, "_SMALL_CELLS", small_cells)
        solutions = solver_for(data, kind, loss).path(lambdas)
        for strength, solution, optimum in zip(lambdas, solutions, optima, strict=True):
            check(data, kind, loss, strength, solution, optimum)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", LOSSES)
def test_custom_tying_with_dependent_columns_and_an_offset(loss, n_classes, monkeypatch):
    data, rng = as_profiles(*simulate(60, 3, n_classes)), np.random.default_rng(0)
    size = 3 * n_classes**2
    columns = rng.normal(size=(size, 4)) * (rng.random((size, 4)) < 0.5)
    matrix = np.column_stack([columns, columns[:, 0] - 2 * columns[:, 1], np.zeros(size)])
    tying = sparse.csc_array(matrix), rng.normal(size=size) / 3
    optimum = oracle.optimum(data, tying, 1e-3, loss=loss)
    for small_cells in (np.inf, 0):
        monkeypatch.setattr(margins, "_SMALL_CELLS", small_cells)
        [solution] = solver_for(data, tying, loss).path([1e-3])
        check(data, tying, loss, 1e-3, solution, optimum)
        tied = solution.weights.ravel() - tying[1]
        assert matrix @ np.linalg.lstsq(matrix, tied)[0] == pytest.approx(tied)


@pytest.mark.parametrize(("kind", "n_classes"), [(1, 2), (3, 2), (2, 3), (3, 3)])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_start_from_a_sample_and_narrow_working_sets(loss, kind, n_classes, monkeypatch):
    monkeypatch.setattr(margins, "_SMALL_CELLS", 0)
    monkeypatch.setattr(hinge, "_MANY_VIOLATED", 50)
    monkeypatch.setattr(hinge, "_MANY_VIOLATED_PER_WEIGHT", 1)
    monkeypatch.setattr(hinge, "_BAND", 0.1)
    monkeypatch.setattr(smooth, "_MANY_SAMPLES", 100)
    data = as_profiles(*simulate(600, 2, n_classes, signal=1.0))
    [solution] = solver_for(data, kind, loss).path([1e-5])
    check(data, kind, loss, 1e-5, solution, oracle.optimum(data, kind, 1e-5, loss=loss))


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_coordinate_descent_alone(kind, monkeypatch):
    monkeypatch.setattr(margins, "_SMALL_CELLS", 0)
    monkeypatch.setattr(hinge_strategy, "_LARGEST_FACTOR", -1)
    data = as_profiles(*simulate(90, 3, 3))
    [solution] = solver_for(data, kind, "hinge").path([1e-3])
    check(data, kind, "hinge", 1e-3, solution, oracle.optimum(data, kind, 1e-3))


@pytest.mark.parametrize("kind", [2, 3])
def test_newton_takes_over_when_pivots_stall(kind, monkeypatch):
    monkeypatch.setattr(margins, "_SMALL_CELLS", 0)
    monkeypatch.setattr(hinge_strategy, "_PIVOTS_PER_ROW", 0)
    monkeypatch.setattr(hinge_strategy, "_PIVOT_COST", 0)
    data = as_profiles(*simulate(90, 3, 3))
    [solution] = solver_for(data, kind, "hinge").path([1e-3])
    check(data, kind, "hinge", 1e-3, solution, oracle.optimum(data, kind, 1e-3))


@pytest.mark.parametrize("share", [0.3, 0.8])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_fold_equals_a_copy_of_its_rows(loss, share):
    data = as_profiles(*simulate(1500, 4, 3), np.linspace(1, 3, 1500))
    rows = np.flatnonzero(np.random.default_rng(0).random(1500) < share)
    solver = solver_for(data, 2, loss)
    [fold] = solver.path([1e-3], rows)
    [copy] = solver_for(data.take(rows), 2, loss).path([1e-3])
    assert fold.status.objective == pytest.approx(copy.status.objective, rel=2e-6)
    [warm], [cold] = solver.path([1e-3], start=fold), solver.path([1e-3])
    assert warm.status.objective == pytest.approx(cold.status.objective, rel=2e-6)
    assert warm.status.objective != pytest.approx(fold.status.objective, rel=1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "logistic"])
def test_a_solve_cut_short_says_so_and_its_gap_still_holds(loss, monkeypatch):
    monkeypatch.setattr(hinge_newton, "_MOST_STEPS", 2)
    monkeypatch.setattr(hinge, "_MOST_ROUNDS", 1)
    monkeypatch.setattr(smooth, "_MOST_STEPS", 1)
    data = as_profiles(*simulate(60, 3, 3))
    [solution] = solver_for(data, 3, loss).path([1e-3])
    excess = solution.status.objective - oracle.optimum(data, 3, 1e-3, loss=loss)
    assert solution.status.status == "not_converged"
    assert 1e-5 < excess <= solution.status.gap


@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("loss", LOSSES)
def test_scaling_the_scores_is_scaling_lambda(loss, kind):
    data = as_profiles(*simulate(1200, 4, 4))
    [plain] = solver_for(data, kind, loss).path([1e-4])
    for scale in (1e-3, 1e4):
        scaled = replace(data, scores=data.scores * scale)
        [solution] = solver_for(scaled, kind, loss).path([1e-4 * scale**2])
        assert solution.status.status == "optimal"
        assert solution.status.objective == pytest.approx(plain.status.objective, rel=2e-6)


def test_warm_up_compiles_the_kernels_that_a_fit_uses():
    from stackweights.solvers.linear import hinge_descent, hinge_pivots, kernels

    warm_up()
    used = kernels.margins, kernels.combine, hinge_descent._descend, hinge_pivots._pivot
    for kind in (1, 2, 3):
        data = as_profiles(*simulate(1500, 8, 3))
        data.scores.flags.writeable = False
        solver_for(data, kind, "hinge").path([1e-5])
    assert [len(kernel.signatures) for kernel in used] == [1, 1, 1, 1]
