import subprocess
import sys

import numpy as np
import pytest

import stackweights
from stackweights import prior
from stackweights.core.errors import InputError
from stackweights.core.limits import Limits
from stackweights.core.parallel import thread_budget
from stackweights.core.splits import make_splits
from stackweights.methods import ensemsp
from stackweights.methods.calibration import fit_calibration
from stackweights.methods.ensemsp import EnsemSP
from stackweights.methods.method import FitContext, Ordering
from support import soft_margin_oracle as oracle
from support.registered import metric_named
from support.simulated import as_profiles, simulate

ACCURACY = FitContext(metric_named("accuracy"))
# Later models are worse, so the first two go against the data.
ORDERINGS = [(3, 0, 0.9), (2, 1, 0.5), (0, 2, 0.3)]


def context_with(orderings, metric="accuracy"):
    named = tuple(Ordering(f"model_{a}", f"model_{b}", q) for a, b, q in orderings)
    return FitContext(metric_named(metric), orderings=named)


def codes(warnings):
    return [warning.code for warning in warnings]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_request_gets_the_optimum_unscaled(n_classes):
    scores, labels = simulate(150, 4, n_classes, signal=2)
    weights = np.random.default_rng(0).uniform(0.2, 3, 150)
    result = stackweights.fit(
        scores,
        labels,
        sample_weight=weights,
        method={"name": "ensemsp", "lambda1": 2, "lambda2": 0.2},
        orderings=[
            {"better": f"model_{a}", "worse": f"model_{b}", "reliability": q}
            for a, b, q in ORDERINGS
        ],
    )
    objective, beta = oracle.solve(scores, labels, weights, ORDERINGS, 2, 0.2)
    combiner = result.combiner.to_dict()
    assert combiner["method"] == {"name": "ensemsp", "lambda1": 2, "lambda2": 0.2}
    assert combiner["weights"] == pytest.approx(beta, abs=1e-6)
    assert result.report["solver"]["objective"] == pytest.approx(objective, rel=1e-5)
    assert result.report["solver"]["status"] == "optimal"
    assert list(result.combiner.predict(scores)) == list((beta @ scores).argmax(axis=1))
    kept = [beta[a] >= beta[b] - 1e-7 for a, b, _ in ORDERINGS]
    assert [ordering["kept"] for ordering in result.report["orderings"]] == kept


def test_the_report_says_which_orderings_a_higher_price_keeps():
    data = as_profiles(*simulate(300, 4))
    context = context_with([(3, 0, 0.9)])
    reports = [EnsemSP("ensemsp", 2, price).fit(data, context).details for price in (0, 100)]
    ordering = {"better": "model_3", "worse": "model_0", "reliability": 0.9}
    assert reports == [{"orderings": [{**ordering, "kept": kept}]} for kept in (False, True)]


def test_orderings_of_absent_models_or_no_reliability_do_not_count():
    data = as_profiles(*simulate(200, 4))
    method = EnsemSP("ensemsp", 2, 0.2)
    plain = method.fit(data, context_with(ORDERINGS))
    padded = method.fit(data, context_with([*ORDERINGS, (1, 9, 1.0), (1, 0, 0.0)]))
    assert padded.solver.objective == plain.solver.objective
    assert padded.details == plain.details


def test_without_orderings_it_is_lpboost_and_says_so():
    data = as_profiles(*simulate(200, 4))
    lpboost = EnsemSP("lpboost", None, 0).fit(data, context_with(ORDERINGS))
    fitted = EnsemSP().fit(data, ACCURACY)
    assert fitted.formula.weights.tolist() == lpboost.formula.weights.tolist()
    assert (codes(fitted.warnings), fitted.details) == (["no_orderings"], {"orderings": []})
    assert (lpboost.warnings, lpboost.details) == ((), {})
    assert set(lpboost.method) == {"name", "lambda1"}


def test_at_lambda1_of_one_the_best_mean_margin_takes_all():
    scores, labels = simulate(200, 5)
    margins = ((scores[:, :, 1] - scores[:, :, 0]) * (2 * labels - 1)[:, None]).mean(axis=0)
    fitted = EnsemSP("lpboost", 1, 0).fit(as_profiles(scores, labels), ACCURACY)
    assert fitted.formula.weights.tolist() == np.eye(5)[margins.argmax()].tolist()
    assert fitted.solver.objective == pytest.approx(-margins.max())


def held_out_scores(data, orderings, lambdas):
    """Cross-validated class scores from the oracle, and the highest of its objectives."""
    combined, highest = np.empty((data.n_rows, data.n_classes)), -np.inf
    for split in make_splits(data, seed=0):
        train = data.take(split.train)
        value, beta = oracle.solve(train.scores, train.labels, train.weights, orderings, *lambdas)
        combined[split.test], highest = beta @ data.scores[split.test], max(highest, value)
    return combined, highest


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        (EnsemSP("ensemsp", None, 0.1), "accuracy"),
        (EnsemSP("ensemsp", None, 0.1), "log_loss"),
        (EnsemSP("ensemsp", 2.5, None), "brier"),
    ],
)
def test_the_search_picks_what_plain_cross_validation_picks(method, metric):
    rng = np.random.default_rng(1)
    data = as_profiles(
        *simulate(120, 4, 3, signal=2), rng.uniform(0.5, 2, 120), folds=np.arange(120) % 3
    )
    losses = {}
    for lambdas in method.grid(has_orderings=True):
        combined, highest = held_out_scores(data, ORDERINGS, lambdas)
        if highest < 0:
            calibrated = fit_calibration(combined, data).apply(combined)
            losses[lambdas] = metric_named(metric).loss(data, calibrated, combined.argmax(axis=1))
    fitted = method.fit(data, context_with(ORDERINGS, metric))
    assert max(losses.values()) - min(losses.values()) > 1e-3
    chosen = fitted.method["lambda1"], fitted.method["lambda2"]
    assert losses[chosen] == pytest.approx(min(losses.values()), abs=1e-7)


def test_the_grid_is_the_documented_one():
    grid = EnsemSP().grid(has_orderings=True)
    assert sorted({pair[0] for pair in grid}) == [1, 1.1, 1.25, 1.5, 2, 3, 5, 10, 50, 100]
    assert [lambda2 for lambda1, lambda2 in grid if lambda1 == 3] == [0, 0.3, 0.6, 1.5, 3]


def test_the_chosen_values_give_the_same_weights_when_given():
    scores, labels = simulate(300, 6)
    data = as_profiles(np.eye(2)[scores.argmax(axis=2)], labels)
    searched = EnsemSP().fit(data, context_with(ORDERINGS))
    given = EnsemSP(**searched.method).fit(data, context_with(ORDERINGS))
    assert given.formula.weights.tolist() == searched.formula.weights.tolist()


def test_probabilities_are_calibrated_on_rows_that_the_weights_did_not_see():
    data = as_profiles(*simulate(40, 25, signal=0.8))
    fitted = EnsemSP("lpboost", 3, 0).fit(data, ACCURACY)
    held_out = fit_calibration(held_out_scores(data, [], (3, 0))[0], data)
    in_sample = fit_calibration(fitted.formula.class_scores(data.scores), data)
    assert fitted.formula.calibration.scale == pytest.approx(held_out.scale, rel=1e-4)
    assert in_sample.scale > 1.5 * held_out.scale


def timid_pool():
    """Three real models, and one that says almost 0.5 whatever the row."""
    scores, labels = simulate(300, 4, signal=1.0)
    scores[:, 3] = 0.5 + 1e-3 * (np.roll(scores[:, 3], 1, axis=0) - 0.5)
    return scores, labels


def test_a_given_lambda1_that_rewards_small_margins_gets_a_warning():
    result = stackweights.fit(*timid_pool(), method={"name": "lpboost", "lambda1": 100})
    assert result.combiner._recipe.formula.weights[3] > 0.9
    (warning,) = [w for w in result.warnings if w.code == "lambda1_too_large"]
    assert "Lower 'lambda1'" in warning.message


def test_the_search_stays_out_of_that_range():
    scores, labels = timid_pool()
    # The timid model is the most accurate, so accuracy alone would lead into the range.
    right = np.random.default_rng(0).random(300) < 0.97
    scores[:, 3] = 0.5 + 1e-3 * (np.eye(2)[np.where(right, labels, 1 - labels)] - 0.5)
    fitted = EnsemSP("lpboost", None, 0).fit(as_profiles(scores, labels), ACCURACY)
    assert fitted.solver.objective < 0
    assert fitted.method["lambda1"] < 50
    assert fitted.warnings == ()


def test_the_chosen_lambda1_keeps_a_margin_on_every_fold_and_on_all_rows():
    # With seed 138, the folds keep a margin that all rows together lose.
    for seed in range(110, 150):
        data = as_profiles(*simulate(30, 12, seed=seed, signal=0.7))
        fitted = EnsemSP("lpboost", None, 0).fit(data, ACCURACY)
        assert fitted.solver.objective < 0
        given = EnsemSP("lpboost", fitted.method["lambda1"], 0)
        for split in make_splits(data, seed=0):
            assert given.fit(data.take(split.train), ACCURACY).solver.objective < 0


def test_equal_accuracies_go_to_the_lower_log_loss():
    scores, labels = simulate(90, 4, signal=7)
    data = as_profiles(scores, labels, folds=np.arange(90) % 3)
    assert (scores.argmax(axis=2) == labels[:, None]).all(axis=1).mean() > 0.9
    by_accuracy, by_log_loss = (
        EnsemSP("lpboost", None, 0).fit(data, FitContext(metric_named(name))).method["lambda1"]
        for name in ("accuracy", "log_loss")
    )
    assert by_accuracy == by_log_loss > 1


def test_a_constant_model_is_left_out():
    scores, labels = timid_pool()
    scores[:, 3] = 0.5
    result = stackweights.fit(scores, labels, method={"name": "lpboost", "lambda1": 100})
    assert result.combiner._recipe.formula.weights[3] == 0
    assert {"constant_model", "lambda1_too_large"} <= set(codes(result.warnings))


def test_models_below_chance_still_give_weights_and_a_warning():
    scores, labels = simulate(100, 3)
    fitted = EnsemSP().fit(as_profiles(scores, 1 - labels), context_with([(0, 1, 1.0)]))
    assert fitted.method["lambda1"] == 1
    assert fitted.formula.weights.sum() == pytest.approx(1)
    assert codes(fitted.warnings) == ["no_margin"]


def test_too_few_rows_to_search_take_the_defaults():
    data = as_profiles(*simulate(6, 4, signal=4))
    fitted = EnsemSP().fit(data, context_with(ORDERINGS))
    assert fitted.method == {"name": "ensemsp", "lambda1": 2, "lambda2": 0.4}
    assert (fitted.predict(data)[0].argmax(axis=1) == data.labels).all()


def test_one_model_and_a_class_without_rows():
    scores, labels = simulate(60, 1, 3, signal=3)
    fitted = EnsemSP().fit(as_profiles(scores[labels < 2], labels[labels < 2]), ACCURACY)
    assert fitted.formula.weights.tolist() == [1]
    assert np.isfinite(fitted.formula.calibration.offsets).all()


def test_of_duplicates_one_takes_the_weight():
    scores, labels = simulate(200, 3)
    method = EnsemSP("lpboost", 3, 0)
    alone = method.fit(as_profiles(scores, labels), ACCURACY).formula.weights
    twice = method.fit(as_profiles(np.tile(scores, (1, 2, 1)), labels), ACCURACY).formula.weights
    assert twice.reshape(2, 3).max(axis=0) == pytest.approx(alone, abs=1e-9)


def test_a_weight_of_two_is_a_repeated_row():
    scores, labels = simulate(150, 4, 3)
    counts = np.random.default_rng(0).integers(1, 4, 150)
    method, context = EnsemSP("ensemsp", 2, 0.2), context_with(ORDERINGS)
    weighted = method.fit(as_profiles(scores, labels, counts), context)
    repeated = method.fit(as_profiles(scores.repeat(counts, 0), labels.repeat(counts)), context)
    assert weighted.formula.weights == pytest.approx(repeated.formula.weights, abs=1e-8)
    assert weighted.solver.objective == pytest.approx(repeated.solver.objective)


def test_the_order_of_rows_models_and_classes_does_not_matter():
    scores, labels = simulate(150, 4, 3, signal=2)
    folds = np.arange(150) % 5
    rows, models, classes = map(np.random.default_rng(2).permutation, (150, 4, 3))
    plain = EnsemSP().fit(as_profiles(scores, labels, folds=folds), context_with(ORDERINGS))
    shuffled = as_profiles(
        scores[np.ix_(rows, models, classes)], classes.argsort()[labels[rows]], folds=folds[rows]
    )
    moved = [(*models.argsort()[[a, b]], q) for a, b, q in ORDERINGS]
    fitted = EnsemSP().fit(shuffled, context_with(moved))
    assert fitted.method == plain.method
    assert fitted.formula.weights == pytest.approx(plain.formula.weights[models], abs=1e-8)


def test_threads_change_nothing():
    data = as_profiles(*simulate(13_000, 4))
    formulas = []
    for threads in (1, 3):
        with thread_budget(lambda threads=threads: threads):
            formulas.append(EnsemSP().fit(data, context_with(ORDERINGS)).formula.to_dict())
    assert formulas[0] == formulas[1]


def test_a_tiny_fit_does_not_load_numba():
    script = (
        "import sys, stackweights;"
        "stackweights.fit([[.9, .6], [.2, .5], [.7, .4]], [1, 0, 1], method='lpboost');"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_options_for_the_prior_are_exposed():
    options = {"similarity": "cosine", "exclude": ["iris", "wine"], "lambda1": [2]}
    method = ensemsp.parse("ensemsp", options, (10, 2, 2), Limits())
    assert method == EnsemSP("ensemsp", 2, None, "cosine", ("iris", "wine"))
    assert ensemsp.parse("ensemsp", {}, (10, 2, 2), Limits()).similarity == "mlpu"
    assert set(ensemsp.SIMILARITIES) == set(prior.SIMILARITIES)


@pytest.mark.parametrize(
    ("name", "option", "value", "words"),
    [
        ("lpboost", "lambda1", 0.1, "0.1. Below 1 the program is unbounded"),
        ("ensemsp", "lambda1", -1, "unbounded"),
        ("ensemsp", "lambda1", "2", "finite number"),
        ("ensemsp", "lambda1", float("inf"), "finite number"),
        ("ensemsp", "lambda2", -0.5, "at least 0"),
        ("ensemsp", "similarity", "cosin", "Did you mean 'cosine'"),
        ("ensemsp", "exclude", [3], "names as text"),
        ("lpboost", "lambda2", 1, "Unknown field"),
    ],
)
def test_bad_options_are_refused(name, option, value, words):
    with pytest.raises(InputError, match=words) as raised:
        stackweights.fit(*simulate(20), method={"name": name, option: value})
    assert raised.value.field == f"method.{option}"
