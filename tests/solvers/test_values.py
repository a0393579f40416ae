import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize, nnls

from stackweights.solvers.values.conic import CurvedPenalty
from stackweights.solvers.values.losses import PinballLoss, SquaredLoss, Terms, solve
from stackweights.solvers.values.program import Kinks

ORDERINGS = Kinks.at_zero(np.eye(5)[[4, 3]] - np.eye(5)[[0, 1]], 1.0, np.array([0.3, 0.02]))
PENALTIES = {
    "l2": {"l2": 0.05},
    "l1": {"l1": 0.05},
    "elastic_net": {"l1": 0.02, "l2": 0.02},
    "orderings": {"hinges": ORDERINGS},
}


def predictions(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    signal = 3 + rng.normal(size=n_rows)
    rows = signal[:, None] + rng.normal(size=(n_rows, 5)) * np.linspace(0.3, 2, 5)
    sizes = rng.uniform(0.2, 2, n_rows)
    return rows, signal + 0.3 * rng.standard_t(3, n_rows), sizes / sizes.sum()


def make_loss(level, rows, targets, sizes):
    if level is None:
        return SquaredLoss(rows, targets, sizes)
    return PinballLoss(Kinks(rows, targets, np.full(len(rows), level), sizes))


def oracle(level, rows, targets, sizes, terms):
    w = cp.Variable(rows.shape[1])
    errors = targets - rows @ w
    each = errors**2 if level is None else cp.maximum(level * errors, (level - 1) * errors)
    cost = sizes @ each + terms.l2 * cp.sum_squares(w) + terms.l1 * cp.norm1(w)
    if terms.hinges:
        cost += 0.3 * cp.pos(w[0] - w[4]) + 0.02 * cp.pos(w[1] - w[3])
    constraints = {"none": [], "nonnegative": [w >= 0], "simplex": [w >= 0, cp.sum(w) == 1]}
    return cp.Problem(cp.Minimize(cost), constraints[terms.constraint]).solve(cp.CLARABEL)


@pytest.mark.parametrize("constraint", ["none", "nonnegative", "simplex"])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("level", [None, 0.5, 0.95])
def test_the_objective_is_cvxpys(level, penalty, constraint):
    data, terms = predictions(120), Terms(constraint, **PENALTIES[penalty])
    weights, status = solve(make_loss(level, *data), terms)
    assert status.status == "optimal"
    assert status.objective == pytest.approx(oracle(level, *data, terms), rel=1e-6)
    assert constraint == "none" or weights.min() >= 0
    assert constraint != "simplex" or weights.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("start", [None, np.array([0, 0, 0, 0, 5.0])])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_summing_far_rows_keeps_the_optimum(start, is_discrete):
    rows, targets, sizes = predictions(3000)
    data = (rows.round(), targets.round(), sizes) if is_discrete else (rows, targets, sizes)
    terms = Terms("nonnegative", l1=1e-3)
    status = solve(make_loss(0.8, *data), terms, start)[1]
    assert status.status == "optimal"
    assert status.objective == pytest.approx(oracle(0.8, *data, terms), rel=1e-6)


@pytest.mark.parametrize("level", [None, 0.3])
@pytest.mark.parametrize(("power", "width"), [(1.5, 1), (4.0, 1), (1.0, 2)])
def test_no_direct_search_beats_a_curved_penalty(level, power, width):
    rows, targets, sizes = predictions(80)
    loss = make_loss(level, rows[:, :4], targets, sizes)
    weights, status = solve(loss, Terms(curved=CurvedPenalty(0.2, power, width)))

    def objective(w):
        lengths = np.sqrt((w.reshape(-1, width) ** 2).sum(axis=1))
        return loss.value(w) + 0.2 * (lengths**power).sum()

    assert status.objective == pytest.approx(objective(weights))
    assert status.objective <= minimize(objective, weights, method="Powell").fun * (1 + 1e-6)


def test_nonnegative_least_squares_is_scipys_with_exact_zeros():
    rows, targets, _ = predictions(200)
    rows[:, 2] = 6 - rows[:, 2]
    rows[:, 3] = 2 * rows[:, 0] - targets
    weights, _ = solve(SquaredLoss(rows, targets, np.full(200, 0.005)), Terms("nonnegative"))
    expected = nnls(rows, targets)[0]
    np.testing.assert_allclose(weights, expected, atol=1e-7)
    assert (expected == 0).any()
    np.testing.assert_array_equal(weights == 0, expected == 0)


@pytest.mark.parametrize("constraint", ["none", "nonnegative", "simplex"])
@pytest.mark.parametrize("level", [None, 0.5])
@pytest.mark.parametrize("trouble", ["tiny", "huge", "duplicate", "wild", "zeros", "far", "exact"])
def test_hard_numbers_are_solved_no_worse_than_the_clean_weights(trouble, level, constraint):
    rows, targets, sizes = predictions(150)
    clean = np.append(solve(make_loss(level, rows, targets, sizes), Terms("simplex"))[0], 0)
    extra = {"duplicate": rows[:, 0], "zeros": 0 * targets, "exact": targets}
    rows = np.column_stack([rows, extra.get(trouble, targets[::-1])])
    rows[0, 5] = 6e15 if trouble == "wild" else rows[0, 5]
    unit, shift = {"tiny": 1e-9, "huge": 1e9}.get(trouble, 1), 1e6 * (trouble == "far")
    loss = make_loss(level, rows * unit + shift, targets * unit + shift, sizes)
    terms = Terms(constraint, l2=1e-9 * loss.value(clean))
    status = solve(loss, terms)[1]
    assert status.status == "optimal"
    assert status.objective <= (loss.value(clean) + terms.value(clean)) * (1 + 1e-6)
