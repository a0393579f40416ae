"""The solvers behind `auto`, against cvxpy and SciPy on objectives written out again here."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax

from stackweights.solvers.correction import Correction
from stackweights.solvers.linear_pool import LinearPool
from stackweights.solvers.mixture import fit_mixture
from stackweights.solvers.pools import HELD, LogPool
from stackweights.solvers.projected_newton import bounded_step
from support.simulated import simulate

KINDS = ("plain", "duplicates", "separable", "votes", "weighted")
each_problem = pytest.mark.parametrize(
    ("kind", "n_classes"), [(kind, n) for kind in KINDS for n in (2, 4)]
)


def problem(kind, n_classes, n_models=4):
    """[n, M, N] probabilities, labels and counts."""
    scores, labels = simulate(90, n_models, n_classes, signal=9 if kind == "separable" else 1.5)
    counts = np.ones(len(labels))
    if kind == "duplicates":
        scores[:, 1] = scores[:, 0]
    if kind == "votes":
        scores = np.eye(n_classes)[scores.argmax(axis=2)]
    if kind == "weighted":
        counts = np.random.default_rng(0).integers(0, 4, len(labels)).astype(float)
    return scores, labels, counts


def conic_loss(logits, labels, counts):
    own = cp.sum(cp.multiply(logits, np.eye(logits.shape[1])[labels]), axis=1)
    return counts @ (cp.log_sum_exp(logits, axis=1) - own)


def solve(objective, constraints=()):
    program = cp.Problem(cp.Minimize(objective), list(constraints))
    return program.solve(solver=cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND)


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_a_bounded_step_solves_the_nonnegative_least_squares_problem(seed, size):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(30, size)) + 3 * rng.normal(size=(30, 1))
    target, point = rng.normal(size=30), np.maximum(rng.normal(size=size), 0)
    gradient = matrix.T @ (matrix @ point - target)
    step = bounded_step(matrix.T @ matrix, gradient, point, np.ones(size, dtype=bool))
    expected = nnls(matrix, target)[0]
    np.testing.assert_allclose(point + step, expected, atol=1e-9)
    assert ((point + step == 0) == (expected == 0)).all()


@pytest.mark.parametrize(("kind", "n_models"), [*((kind, 4) for kind in KINDS), ("plain", 60)])
def test_the_mixture_matches_cvxpy(kind, n_models):
    scores, labels, counts = problem(kind, 3, n_models)
    likelihoods = scores[np.arange(len(labels)), :, labels].T + 1e-4
    found = fit_mixture(likelihoods, counts, np.eye(n_models)[-1], 1e-9)
    shares = cp.Variable(n_models, nonneg=True)
    best = solve(-counts @ cp.log(shares @ likelihoods), [cp.sum(shares) == 1])
    assert found.value == pytest.approx(best, rel=1e-5, abs=1e-6)
    assert found.value == pytest.approx(-counts @ np.log(found.point @ likelihoods))
    assert found.point.sum() == pytest.approx(1)


def test_the_mixtures_gap_bounds_its_error_when_it_stops_early():
    scores, labels, counts = problem("plain", 3)
    likelihoods = scores[np.arange(len(labels)), :, labels].T
    early, best = (fit_mixture(likelihoods, counts, np.eye(4)[3], stop) for stop in (1e3, 1e-9))
    assert 1e-3 < early.value - best.value <= early.gap
    assert best.gap < 1e-5


@each_problem
def test_the_log_pool_matches_cvxpy(kind, n_classes):
    scores, labels, counts = problem(kind, n_classes)
    logs, centre = np.log(scores + 0.01), np.full(4, 0.25)
    pool = LogPool(logs.transpose(1, 2, 0).copy(), labels, centre, 0.5)
    found = pool.solve(counts, np.zeros(4 + n_classes), 1e-10)
    weights, offsets = cp.Variable(4, nonneg=True), cp.Variable((1, n_classes))
    logits = sum(weights[j] * logs[:, j] for j in range(4)) + offsets
    penalty = 0.5 * cp.sum_squares(weights - centre) + cp.sum_squares(offsets)
    best = solve(conic_loss(logits, labels, counts) + penalty)
    assert found.value == pytest.approx(best, rel=1e-5, abs=1e-7)
    assert weights.value.sum() > 0.3


@each_problem
def test_the_linear_pool_matches_scipy(kind, n_classes):
    scores, labels, counts = problem(kind, n_classes)
    centre = np.array([0.4, 0.3, 0.2, 0.1])

    def objective(point):
        weights, power, offsets = point[:4], point[4], point[5:]
        logs = log_softmax(power * np.log(1e-3 + weights @ scores) + offsets, axis=1)
        penalty = 2 * np.sum((weights - centre) ** 2) + 0.7 * (power - 1) ** 2
        penalty += 3 * offsets @ offsets + (100 + counts.sum()) * (weights.sum() - 1) ** 2
        return penalty - counts @ logs[np.arange(len(labels)), labels]

    pool = LinearPool(scores.T.copy(), labels, 1e-3, centre, 2.0, 0.7, 3.0)
    start = pool.start(np.eye(4)[3])
    found = pool.solve(counts, start, 1e-8)
    bounds = [(0, None)] * 5 + [(None, None)] * n_classes
    best = minimize(objective, start, bounds=bounds, method="L-BFGS-B", options={"ftol": 1e-13})
    assert found.value == pytest.approx(objective(found.point))
    assert found.value == pytest.approx(best.fun, rel=1e-5)
    assert found.gap <= 1e-8
    assert found.steps <= 15, "an exact Hessian converges quadratically"


def correction_by_cvxpy(logs, base, labels, counts, crossed):
    _, n_models, n_classes = logs.shape
    scale, offsets = cp.Variable(), cp.Variable((1, n_classes))
    logits = (1 + scale) * base + offsets
    penalty = 5 * cp.square(scale) + 4 * cp.sum_squares(offsets)
    for j in range(n_models):
        weights = cp.Variable((n_classes, n_classes) if crossed else n_classes)
        logits += logs[:, j] @ (weights if crossed else cp.diag(weights))
        pattern = np.eye(n_classes) - 1 / n_classes if crossed else np.ones(n_classes)
        shared = cp.sum(cp.multiply(weights, pattern)) / np.sum(pattern**2)
        penalty += cp.square(shared) + 3 * cp.sum_squares(weights - shared * pattern)
    return solve(conic_loss(logits, labels, counts) + penalty)


@pytest.mark.parametrize("crossed", [False, True])
@each_problem
def test_the_correction_matches_cvxpy_and_bounds_its_error(kind, n_classes, crossed):
    scores, labels, counts = problem(kind, n_classes, n_models=3)
    logs, base = np.log(scores + 0.1), np.log(scores.mean(axis=1) + 1e-3)
    features = logs.T.reshape(1, -1, len(labels)) if crossed else logs.T.copy()
    correction = Correction(features, labels, n_classes, 1.0, 3.0, 5.0, 4.0)
    given_base = base.T.copy()
    curvature = correction.curvature(given_base, counts)
    early, found = (
        correction.solve(given_base, counts, correction.start(), curvature, tolerance)
        for tolerance in (0.1, 1e-9)
    )
    best = correction_by_cvxpy(logs, base, labels, counts, crossed)
    assert found.value == pytest.approx(best, rel=1e-5, abs=1e-7)
    assert found.gap <= 1e-7
    assert 0 <= early.value - found.value <= early.gap


@pytest.mark.parametrize(("n_classes", "offset_ridge"), [(3, 0.5), (30, 40.0)])
def test_the_log_pool_with_coupled_weights_matches_cvxpy(n_classes, offset_ridge):
    scores, labels, counts = problem("weighted", n_classes)
    logs, centre = np.log(scores).transpose(1, 2, 0), np.full(4, 0.3)
    ridge, middle = 5 * np.eye(4) - 1, np.linspace(-1, 1, n_classes)
    pool = LogPool(logs, labels, centre, ridge, offset_ridge, middle)
    weights, offsets = cp.Variable(4, nonneg=True), cp.Variable((1, n_classes))
    logits = sum(weights[j] * logs[j].T for j in range(4)) + np.ones((90, 1)) @ offsets
    penalty = cp.quad_form(weights - centre, ridge) + offset_ridge * cp.sum_squares(
        offsets - middle[None]
    )
    best = solve(conic_loss(logits, labels, counts) + penalty)
    assert pool.solve(counts, pool.start(), 1e-9).value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("offset_ridge", [2_000, HELD])
def test_a_rough_hessian_for_many_classes_still_reaches_the_optimum(offset_ridge):
    scores, labels = simulate(4_000, 3, 60)
    logs, counts = np.log(scores).transpose(1, 2, 0).copy(), np.linspace(0.1, 2, 4_000)
    pool = LogPool(logs, labels, np.full(3, 0.3), 1.0, offset_ridge)
    found = pool.solve(counts, pool.start(), 1e-11).point
    residuals = (softmax(pool.logits(found), axis=0) - np.eye(60)[labels].T) * counts
    np.testing.assert_allclose(np.tensordot(logs, residuals, 2), 2 * (0.3 - found[:3]), atol=0.02)
    expected = -residuals.sum(axis=1) / (2 * offset_ridge) * (offset_ridge < HELD)
    np.testing.assert_allclose(found[3:], expected, atol=1e-6)
