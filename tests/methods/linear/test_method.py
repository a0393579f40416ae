import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import stackweights
from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.core.parallel import thread_budget
from stackweights.core.splits import make_splits
from stackweights.core.target import Truth
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.linear import parse, search
from stackweights.methods.linear.sizes import lambda_grid
from stackweights.methods.method import FitContext
from stackweights.solvers.linear import smooth
from stackweights.solvers.linear.objective import LOSSES
from support import linear_oracle as oracle
from support.registered import metric_named
from support.simulated import as_profiles, simulate


def fit(data, metric="accuracy", strength=None, **options):
    method = parse("linear", {**options, "lambda": strength}, data.scores.shape, Limits())
    return method.fit(data, FitContext(metric_named(metric)))


def full_weights(data, **options):
    weights = fit(data, strength=1e-2, **options).formula.weights
    _, n_models, n_classes = data.scores.shape
    return oracle.full_weights(weights, n_models, n_classes).reshape(n_classes, n_models, n_classes)


@pytest.mark.parametrize(("kind", "shape"), [(1, (4,)), (2, (4, 3)), (3, (3, 4, 3))])
def test_a_request_gets_the_optimum_unscaled(kind, shape):
    scores, labels = simulate(90, 4, 3)
    result = stackweights.fit(scores, labels, method={"name": f"type{kind}", "lambda": 1e-3})
    document, data = result.combiner.to_dict(), as_profiles(scores, labels)
    weights, optimum = np.array(document["weights"]), oracle.optimum(data, kind, 1e-3)
    described = {"name": "linear", "type": kind, "loss": "hinge", "penalty": "l2", "lambda": 1e-3}
    assert document["method"] == described
    assert weights.shape == shape
    assert oracle.objective_at(data, weights, 1e-3) == pytest.approx(optimum, rel=1e-5)
    assert result.report["solver"]["objective"] == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("kind", [1, 2, 3])
@pytest.mark.parametrize("loss", LOSSES)
def test_order_of_models_and_classes_and_repeated_rows_change_nothing(loss, kind):
    scores, labels = simulate(60, 3, 3)
    repeats = np.arange(60) % 3 + 1
    plain = full_weights(as_profiles(scores, labels, repeats), type=kind, loss=loss)
    models, classes = np.array([2, 0, 1]), np.array([1, 2, 0])
    shuffled = np.repeat(scores[:, models][:, :, classes], repeats, axis=0)
    renamed = as_profiles(shuffled, np.repeat(np.argsort(classes)[labels], repeats))
    moved = full_weights(renamed, type=kind, loss=loss)
    assert moved == pytest.approx(plain[np.ix_(classes, models, classes)], abs=0.01)
    assert np.abs(plain).max() > 0.1


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_a_type_written_as_a_tying_gives_the_same_weights(kind):
    data, matrix = as_profiles(*simulate(60, 2, 3)), oracle.type_matrix(kind, 2, 3).tocoo()
    entries = {"shape": matrix.shape, "rows": matrix.row, "cols": matrix.col, "values": matrix.data}
    assert full_weights(data, tying={"A": entries}) == pytest.approx(
        full_weights(data, type=kind), abs=0.01
    )


@pytest.mark.parametrize("metric", ["accuracy", "mcc", "log_loss", "roc_auc"])
@pytest.mark.parametrize("kind", [1, 2, 3])
def test_lambda_is_the_best_on_the_metric_over_the_splits(kind, metric):
    data = as_profiles(*simulate(120, 8, 3, signal=1.0), np.linspace(1, 3, 120))
    splits = make_splits(data, 0)
    truth = Truth.of(data, np.concatenate([split.test for split in splits]))
    fitted = fit(data, metric, type=kind, loss="least_squares")
    found = {entry["lambda"]: entry["score"] for entry in fitted.details["lambda_search"]}
    assert list(found) == pytest.approx(np.geomspace(1e-1, 1e-5, 9))
    chosen = fitted.method["lambda"]
    best = (max if metric_named(metric).higher_is_better else min)(
        found, key=lambda x: round(found[x], 12)
    )
    assert chosen == best

    def predict(split):
        refit = fit(data.take(split.train), strength=chosen, type=kind, loss="least_squares")
        return refit.formula.class_scores(data.scores[split.test])

    class_scores = np.concatenate([predict(split) for split in splits])
    calibration = fit_calibration(class_scores, truth)
    expected = metric_named(metric).score(
        truth, calibration.apply(class_scores), class_scores.argmax(1)
    )
    assert found[chosen] == pytest.approx(expected)
    assert fitted.formula.calibration.scale == pytest.approx(calibration.scale)


@pytest.mark.parametrize("strength", [None, 1e-5])
def test_probabilities_stay_modest_when_the_fit_only_memorised_noise(strength):
    data = as_profiles(*simulate(50, 60, 2, signal=0))
    fitted = fit(data, strength=strength, type=3)
    probabilities, predicted = fitted.predict(data)
    assert np.mean(predicted == data.labels) > 0.8
    assert probabilities.max(axis=1).mean() < 0.75


def test_the_search_skips_a_lambda_that_zeroes_every_weight():
    data = as_profiles(*simulate(40, 2, 3, signal=0.3))
    options = {"type": 2, "loss": "least_squares", "penalty": "l1"}
    data = replace(data, scores=0.2 * data.scores)
    fitted = fit(data, **options)
    assert fitted.formula.weights.any()
    assert max(entry["lambda"] for entry in fitted.details["lambda_search"]) < 0.1
    with pytest.raises(InputError, match=r"'method.lambda' is 0.1.*Lower it") as raised:
        fit(data, strength=0.1, **options)
    assert raised.value.field == "method.lambda"


def test_models_that_are_all_wrong_cannot_have_nonnegative_weights():
    scores, labels = simulate(8, 2, 2, signal=5)
    with pytest.raises(InputError, match="every lambda"):
        fit(as_profiles(scores, 1 - labels), type=1, constraint="nonnegative")


def test_the_grid_follows_the_scale_of_percentages():
    scores, labels = simulate(60, 2, 2)
    grid = lambda_grid(as_profiles(100 * scores, labels, score_types=["percent"] * 2))
    assert grid == pytest.approx(np.geomspace(1e3, 1e-5, 17))


@pytest.mark.parametrize("loss", LOSSES)
def test_two_rows_still_fit_with_a_warning(loss):
    scores = np.array([[[0.9, 0.1], [0.6, 0.4]], [[0.2, 0.8], [0.5, 0.5]]])
    data = as_profiles(scores, [0, 1])
    fitted = fit(data, loss=loss)
    assert fitted.predict(data)[1].tolist() == [0, 1]
    assert [notice.code for notice in fitted.warnings] == ["not_cross_validated"]


def test_solves_cut_short_become_warnings(monkeypatch):
    monkeypatch.setattr(smooth, "_MOST_STEPS", 0)
    fitted = fit(as_profiles(*simulate(60, 3, 3)), loss="logistic")
    assert fitted.solver.status == "not_converged"
    assert [notice.code for notice in fitted.warnings] == ["not_converged", "search_not_converged"]


@pytest.mark.parametrize("loss", ["hinge", "logistic", "least_squares"])
def test_threads_do_not_change_the_weights(loss):
    data, weights = as_profiles(*simulate(3000, 12, 3)), []
    for threads in (1, 3):
        with thread_budget(lambda threads=threads: threads):
            weights.append(fit(data, loss=loss).formula.weights)
    assert np.array_equal(*weights)


@pytest.mark.parametrize(("n_models", "n_classes", "kind"), [(500, 2, 2), (3, 100, 1), (3, 100, 2)])
@pytest.mark.parametrize("loss", LOSSES)
def test_many_models_and_many_classes(loss, n_models, n_classes, kind):
    data = as_profiles(*simulate(400, n_models, n_classes, signal=4))
    fitted = fit(data, strength=1e-3, type=kind, loss=loss)
    reached = oracle.objective_at(data, fitted.formula.weights, 1e-3, loss=loss)
    assert fitted.solver.status == "optimal"
    assert fitted.solver.objective == pytest.approx(reached, rel=1e-6)


def test_a_small_fit_loads_neither_numba_nor_cvxpy():
    program = (
        "import sys, numpy, stackweights; scores = numpy.random.default_rng(0).random((60, 3));"
        "stackweights.fit(scores, scores[:, 0] > scores[:, 1], method='linear', evaluate=False);"
        "print({'numba', 'cvxpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def margins_of(n_rows, n_models, n_classes, sizes):
    scores, labels = simulate(n_rows, n_models, n_classes, signal=1.0)
    margins = (scores - 1 / n_classes) * np.reshape(sizes, (-1, 1))
    return as_profiles(margins, labels, score_types=["margin"] * n_models)


@pytest.mark.parametrize("sizes", [1e11, [1e6, 1, 1], [1e11, 1e6, 1]], ids=str)
@pytest.mark.parametrize("kind", [1, 2, 3])
def test_hinge_on_huge_scores_converges_and_says_what_it_rescaled(kind, sizes):
    data, plain = margins_of(600, 3, 3, sizes), margins_of(600, 3, 3, 1)
    fitted = fit(data, strength=1e-6, type=kind)
    [notice] = fitted.warnings
    assert (notice.code, fitted.solver.status) == ("scores_rescaled", "optimal")
    assert repr(data.models[0]) in notice.message
    leads = fitted.formula.class_scores(data.scores)
    leads -= leads[np.arange(600), data.labels, None]
    loss = np.maximum(1 + leads, 0).sum(axis=1).mean() - 1
    # The penalty is all but nothing here, so the scale of a model cannot change the least loss.
    assert loss == pytest.approx(oracle.optimum(plain, kind, 1e-9), rel=1e-3)


def test_the_search_moves_with_huge_scores():
    small, huge = (fit(margins_of(300, 3, 3, size), type=2) for size in (1e3, 1e11))
    assert huge.warnings == ()
    assert huge.method["lambda"] == pytest.approx(small.method["lambda"] * 1e16)
    again = fit(margins_of(300, 3, 3, 1e11), strength=huge.method["lambda"], type=2)
    assert again.solver.objective == pytest.approx(small.solver.objective, rel=1e-5)


def test_the_search_stops_once_it_clearly_overfits_and_loses_nothing_by_it(monkeypatch):
    data = as_profiles(*simulate(300, 8, 7, signal=1.0))
    stopped = fit(data, type=3)
    monkeypatch.setattr(search, "_CLEAR_RISE", 1e9)
    whole = fit(data, type=3)
    tried, grid = stopped.details["lambda_search"], whole.details["lambda_search"]
    assert len(tried) < len(grid) == 9
    assert tried == grid[: len(tried)]
    assert stopped.formula.to_dict() == whole.formula.to_dict()


@pytest.mark.parametrize(("signal", "own_rows"), [(0.7, True), (3.0, False)])
def test_a_given_lambda_holds_rows_out_only_if_it_has_few_mistakes_for_a_weight(signal, own_rows):
    data = as_profiles(*simulate(400, 4, 3, signal=signal))
    formula = fit(data, strength=1e-3, type=2).formula
    on_own_rows = fit_calibration(formula.class_scores(data.scores), data)
    assert (formula.calibration.scale == on_own_rows.scale) == own_rows
