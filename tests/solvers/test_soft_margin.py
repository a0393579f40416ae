import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackweights.solvers.soft_margin import Orderings, SoftMargin, program
from support import soft_margin_oracle as oracle
from support.simulated import simulate

KINDS = {
    "plain": lambda scores, labels: scores,
    "duplicates": lambda scores, labels: scores[:, np.arange(scores.shape[1]) // 2],
    "hard_votes": lambda scores, labels: np.eye(scores.shape[2])[scores.argmax(axis=2)],
    "separable": lambda scores, labels: (scores + np.eye(scores.shape[2])[labels, None]) / 2,
    "coarse": lambda scores, labels: scores.round(1),
    "saturated": lambda scores, labels: scores**30 / (scores**30).sum(axis=2, keepdims=True),
    "mixed_scales": lambda scores, labels: scores * np.logspace(-2, 3, scores.shape[1])[:, None],
    "logits": lambda scores, labels: np.log(scores),
    "noise": lambda scores, labels: np.roll(scores, 1, axis=0),
}


def make_problem(kind, n_rows, n_models, n_classes, weighted=False, seed=0):
    """Scores, labels, weights and random orderings, which may form cycles."""
    rng = np.random.default_rng(seed)
    scores, labels = simulate(n_rows, n_models, n_classes, seed, signal=2.5)
    weights = rng.exponential(size=n_rows) ** 2 if weighted else np.ones(n_rows)
    pairs = np.argwhere((rng.random((n_models, n_models)) < 0.3) & ~np.eye(n_models, dtype=bool))
    orderings = [(better, worse, rng.uniform(0.1, 1)) for better, worse in pairs]
    return KINDS[kind](scores, labels), labels, weights / weights.sum(), orderings


def make_program(scores, labels, weights, orderings):
    pairs = np.array([ordering[:2] for ordering in orderings], dtype=np.intp).reshape(-1, 2)
    reliabilities = np.array([ordering[2] for ordering in orderings])
    return SoftMargin.of(scores, labels, weights, Orderings(pairs, reliabilities))


def assert_optimal(solution, problem, *lambdas):
    best = pytest.approx(oracle.solve(*problem, *lambdas)[0], rel=1e-5, abs=1e-8)
    assert solution.status.status == "optimal"
    assert solution.objective == best
    assert oracle.objective(solution.weights, *problem, *lambdas) == best
    assert solution.weights.min() >= 0
    assert solution.weights.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_started_path_matches_cvxpy(kind, n_classes, weighted):
    problem = make_problem(kind, 120, 6, n_classes, weighted)
    solver = make_program(*problem)
    for lambdas in [(1, 0), (1.5, 0.3), (3, 0), (3, 0.6), (3, 3), (3, 0.1), (100, 20), (2, 0)]:
        assert_optimal(solver.solve(*lambdas), problem, *lambdas)


@pytest.mark.parametrize("shape", [(2_400, 8, 2), (700, 5, 5)])
@pytest.mark.parametrize("kind", ["plain", "duplicates", "hard_votes", "separable"])
def test_screening_the_rows_loses_nothing(kind, shape):
    problem = make_problem(kind, *shape, weighted=kind in ("plain", "separable"))
    solver = make_program(*problem)
    for lambdas in [(2, 0), (5, 1)]:
        assert_optimal(solver.solve(*lambdas), problem, *lambdas)


def test_a_misleading_sample_and_a_narrow_band_cost_only_time(monkeypatch):
    monkeypatch.setattr(program, "_BAND", 0.05)
    scores, labels, weights, orderings = make_problem("plain", 2_400, 6, 2)
    sampled = slice(None, None, program._THINNING)
    scores[sampled, -1] = np.eye(2)[labels[sampled]]
    problem = scores, labels, weights, orderings
    assert_optimal(make_program(*problem).solve(3, 0.3), problem, 3, 0.3)


@pytest.mark.parametrize("shape", [(60, 150, 2), (90, 4, 30)])
def test_many_models_or_classes(shape):
    problem = make_problem("plain", *shape)
    solution = make_program(*problem).solve(3, 0.5)
    assert_optimal(solution, problem, 3, 0.5)
    assert np.count_nonzero(solution.weights) > 1


@given(
    kind=st.sampled_from(list(KINDS)),
    shape=st.tuples(st.integers(2, 40), st.integers(1, 6), st.integers(2, 4)),
    weighted=st.booleans(),
    seed=st.integers(0, 1_000),
    lambdas=st.tuples(st.floats(1, 200), st.sampled_from([0, 0.01, 0.5, 50])),
)
def test_any_small_problem_matches_cvxpy(kind, shape, weighted, seed, lambdas):
    problem = make_problem(kind, *shape, weighted, seed)
    assert_optimal(make_program(*problem).solve(*lambdas), problem, *lambdas)


def test_interpreted_and_compiled_kernels_agree(monkeypatch):
    problem = make_problem("plain", 60, 5, 3, weighted=True)
    compiled = make_program(*problem).solve(3, 0.5)
    monkeypatch.setattr(program, "_INTERPRETED_CELLS", np.inf)
    assert make_program(*problem).solve(3, 0.5).weights == pytest.approx(
        compiled.weights, abs=1e-10
    )


def test_a_solve_cut_short_says_so_and_its_gap_covers_the_error(monkeypatch):
    monkeypatch.setattr(program, "_BAND", 0.2)
    monkeypatch.setattr(program, "_MOST_ROUNDS", 1)
    problem = make_problem("plain", 2_400, 8, 2)
    status = make_program(*problem).solve(3, 0).status
    assert status.status == "not_converged"
    assert 1e-6 < status.objective - oracle.solve(*problem, 3, 0)[0] <= status.gap


def test_a_subset_of_rows_is_the_program_on_those_rows():
    scores, labels, weights, orderings = make_problem("plain", 200, 5, 3, weighted=True)
    rows = np.flatnonzero(np.arange(200) % 5 > 0)
    solution = make_program(scores, labels, weights, orderings).on_rows(rows).solve(2, 0.4)
    assert_optimal(solution, (scores[rows], labels[rows], weights[rows], orderings), 2, 0.4)


def test_huge_lambdas_are_hard_constraints():
    scores, labels, weights, _ = make_problem("separable", 100, 4, 3)
    problem = scores, labels, weights, [(3, 0, 1.0), (2, 1, 0.5)]
    solution = make_program(*problem).solve(1e200, 1e200)
    assert_optimal(solution, problem, 1e3, 1e3)
    assert solution.weights[3] >= solution.weights[0] - 1e-12


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_scale_of_the_scores_only_scales_the_objective(factor):
    scores, *rest = make_problem("plain", 300, 6, 3)
    plain, scaled = (make_program(own, *rest).solve(3) for own in (scores, factor * scores))
    assert scaled.status.status == "optimal"
    assert scaled.weights == pytest.approx(plain.weights, abs=1e-8)
    assert scaled.objective == pytest.approx(factor * plain.objective, rel=1e-8, abs=0)


def test_unused_models_have_exactly_no_weight():
    scores, labels, weights, _ = make_problem("hard_votes", 400, 8, 2)
    scores[:, 5] = np.eye(2)[labels]
    assert make_program(scores, labels, weights, []).solve(2).weights.tolist() == [
        float(j == 5) for j in range(8)
    ]
