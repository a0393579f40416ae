import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls

import stackweights
from stackweights import InputError
from support.problems import MODELS, example

FIT, NEW = example("regression", 400), example("regression", 4000, seed=1)
QUANTILES = example("quantile", 150)


def combiner(fields=FIT, **changes):
    return stackweights.fit(**fields | changes, evaluate=False).combiner


def rmse(predicted, labels=NEW["labels"]):
    return np.sqrt(np.mean((predicted - labels) ** 2))


def test_the_fixed_rules_are_numpys():
    for fields in (FIT, QUANTILES):
        scores = fields["scores"]
        np.testing.assert_allclose(combiner(fields, method="equal").predict(scores), scores.mean(1))
        median = combiner(fields, method="median").predict(scores)
        np.testing.assert_allclose(median, np.median(scores, axis=1))


def test_best_single_is_calibrated_only_when_it_needs_to_be():
    unbiased = FIT["scores"][:, 0] + np.random.default_rng(1).normal(size=400)
    plain = combiner(method="best_single", labels=unbiased).predict(NEW["scores"])
    np.testing.assert_array_equal(plain, NEW["scores"][:, 0])
    off = {"scores": 0.5 * FIT["scores"] + 20}
    assert rmse(combiner(method="best_single", **off).predict(0.5 * NEW["scores"] + 20)) < 3.3
    raw = combiner(method={"name": "best_single", "calibrate": False}, **off)
    assert sorted(raw.weights) == [0, 0, 0, 1]


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_greedy_is_caruanas_selection(metric):
    scores, labels, power = FIT["scores"], FIT["labels"], 2 if metric == "rmse" else 1

    def loss(picks):
        return np.mean(np.abs(scores[:, picks].mean(axis=1) - labels) ** power)

    rounds = [[]]
    for _ in range(12):
        rounds.append(min(([*rounds[-1], j] for j in range(4)), key=loss))
    best = min(rounds[1:], key=loss)
    found = combiner(method={"name": "greedy", "rounds": 12, "calibrate": False}, metric=metric)
    np.testing.assert_allclose(found.weights, np.bincount(best, minlength=4) / len(best))


def test_linear_gives_super_learners_weights():
    found = combiner(method={"name": "linear", "constraint": "nonnegative", "lambda": 0})
    np.testing.assert_allclose(found.weights, nnls(FIT["scores"], FIT["labels"])[0], atol=1e-6)


@pytest.mark.parametrize("kind", [1, 2])
@pytest.mark.parametrize("penalty", ["l2", "l1", "elastic_net", "lp", "group"])
def test_linear_minimises_the_mean_pinball_loss_and_the_penalty_of_its_table(penalty, kind):
    scores, labels, levels = QUANTILES["scores"], QUANTILES["labels"], QUANTILES["levels"]
    table = cp.Variable((4, 3)) if kind == 2 else cp.Variable((4, 1)) @ np.ones((1, 3))
    errors = [labels - scores[:, :, k] @ table[:, k] for k in range(3)]
    loss = sum(cp.mean(cp.maximum(q * e, (q - 1) * e)) for q, e in zip(levels, errors, strict=True))
    size = {
        "l2": cp.sum_squares(table),
        "l1": cp.sum(cp.abs(table)),
        "elastic_net": (cp.sum(cp.abs(table)) + cp.sum_squares(table)) / 2,
        "lp": cp.sum(cp.abs(table) ** 1.5),
        "group": cp.sum(cp.norm(table, axis=1)),
    }[penalty]
    expected = cp.Problem(cp.Minimize(loss / 3 + 0.05 * size)).solve(cp.CLARABEL)
    method = {"name": "linear", "type": kind, "penalty": penalty, "lambda": 0.05}
    method |= {"p": 1.5} if penalty == "lp" else {}
    solver = stackweights.fit(**QUANTILES, method=method, evaluate=False).report["solver"]
    assert (solver["status"], solver["objective"]) == ("optimal", pytest.approx(expected, rel=1e-5))


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_for_linear_a_weight_of_two_is_a_repeated_row(loss):
    counts, method = 1 + np.arange(400) % 3, {"name": "linear", "loss": loss, "lambda": 0.1}
    repeated = {name: np.repeat(FIT[name], counts, axis=0) for name in ("scores", "labels")}
    np.testing.assert_allclose(
        combiner(method=method, sample_weight=counts).weights,
        combiner(method=method, **repeated).weights,
        atol=1e-6,
    )


def test_ensemsp_follows_an_ordering_as_far_as_it_is_told_and_the_rows_allow():
    wrong = [{"better": "weak", "worse": "best"}]
    forced = combiner(method={"name": "ensemsp", "lambda2": 100}, orderings=wrong).weights
    assert forced[3] == pytest.approx(forced[0], abs=1e-6)
    assert forced.sum() == pytest.approx(1)
    searched = stackweights.fit(**FIT, method="ensemsp", orderings=wrong, evaluate=False)
    assert searched.combiner.weights[0] > 2 * searched.combiner.weights[3]
    assert searched.report["orderings"][0]["kept"] is False


@pytest.mark.parametrize(
    ("fields", "method", "words"),
    [
        (FIT, "product", "'auto', 'equal', 'median', 'best_single', 'greedy', 'linear', 'ensemsp'"),
        (FIT, {"name": "linear", "loss": "hinge"}, "'squared'"),
        (FIT, {"name": "linear", "loss": "pinball"}, "'levels'"),
        (FIT, {"name": "linear", "penalty": "l1", "lambda": 1e6}, "Every weight is zero"),
        (FIT, {"name": "ensemsp", "lambda1": 2}, "numbers have none"),
        (QUANTILES, {"name": "linear", "loss": "squared"}, "pinball"),
    ],
)
def test_a_method_that_does_not_suit_is_refused_with_what_does(fields, method, words):
    with pytest.raises(InputError, match=words):
        combiner(fields, method=method)


@pytest.mark.parametrize("method", ["auto", "greedy", "linear", "ensemsp"])
@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_labels_unit_changes_nothing(method, metric, unit):
    expected = combiner(method=method, metric=metric).predict(NEW["scores"][:50])
    scaled = {name: FIT[name] * unit for name in ("scores", "labels")}
    found = combiner(method=method, metric=metric, **scaled).predict(NEW["scores"][:50] * unit)
    np.testing.assert_allclose(found / unit, expected, rtol=1e-5)


def test_auto_comes_near_the_best_possible():
    # The posterior variance of the signal, plus the labels' own noise.
    best = np.sqrt(1 / (1 / 64 + np.sum(1 / np.array([2.5, 3, 4, 6]) ** 2)) + 4)
    assert rmse(combiner().predict(NEW["scores"])) < 1.03 * best


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize(("slope", "offset"), [(1, 1e9), (0.5, 10), (1e-2, 0), (100, 0), (-1, 0)])
def test_auto_undoes_a_scale_that_all_models_share(metric, slope, offset):
    found = combiner(scores=slope * FIT["scores"] + offset, metric=metric)
    assert rmse(found.predict(slope * NEW["scores"] + offset)) < 2.75


@pytest.mark.filterwarnings("error")
def test_auto_uses_a_good_model_that_is_in_another_unit():
    units = [100, 1, 1, 1]
    found = combiner(scores=FIT["scores"] * units)
    assert rmse(found.predict(NEW["scores"] * units)) < 2.75


def test_auto_trusts_an_exact_model_and_drops_noise():
    rng = np.random.default_rng(0)
    scores = np.column_stack([FIT["labels"], rng.normal(50, 8, (400, 5))])
    found = combiner(scores=scores, models=None)
    assert found.required_models == ("model_0",)
    np.testing.assert_allclose(found.predict(scores), FIT["labels"], atol=1e-4)


def test_auto_is_fitted_for_the_metric_asked():
    rng = np.random.default_rng(0)
    means = rng.lognormal(2, 0.7, 6000)
    scores, labels = means[:, None] * rng.lognormal(0, 0.2, (6000, 3)), rng.exponential(means)
    labels += 0.5
    losses = {
        "rmse": lambda p, y: np.mean((p - y) ** 2),
        "mae": lambda p, y: np.mean(np.abs(p - y)),
        "mape": lambda p, y: np.mean(np.abs(p - y) / y),
        "rmsle": lambda p, y: np.mean((np.log1p(np.maximum(p, 0)) - np.log1p(y)) ** 2),
    }
    found = {
        name: combiner({"scores": scores[:2000], "labels": labels[:2000]}, metric=name)
        for name in losses
    }
    for name, loss in losses.items():
        by_fit = {k: loss(one.predict(scores[2000:]), labels[2000:]) for k, one in found.items()}
        assert min(by_fit, key=by_fit.get) == name


def test_auto_rounds_to_the_grades_under_mae_and_keeps_to_a_floor_that_labels_sit_on():
    graded = combiner(labels=(FIT["labels"] / 10).round(), scores=FIT["scores"] / 10, metric="mae")
    assert not (graded.predict(NEW["scores"] / 10) % 1).any()
    censored = combiner(labels=np.maximum(FIT["labels"], 45))
    assert censored.predict(NEW["scores"]).min() == 45


def test_under_smape_auto_predicts_exact_zeros_where_labels_mostly_are():
    def sales(fields):
        labels = np.where(fields["labels"] > 52, fields["labels"] - 45, 0)
        return {"scores": np.maximum(fields["scores"] - 48, 0.1), "labels": labels}

    new = sales(NEW)
    predicted = combiner(**sales(FIT), metric="smape").predict(new["scores"])
    assert np.mean((predicted == 0) == (new["labels"] == 0)) > 0.85


def test_auto_follows_a_users_lopsided_metric():
    def shortfall(truth, predicted):
        return np.mean(np.maximum(4 * (truth - predicted), predicted - truth))

    metric = stackweights.Metric(shortfall, higher_is_better=False, needs="values")
    covered = combiner(metric=metric).predict(NEW["scores"]) > NEW["labels"]
    assert covered.mean() == pytest.approx(0.8, abs=0.05)


def test_a_few_heavy_rows_do_not_make_auto_sure():
    weights = np.random.default_rng(0).lognormal(0, 4, 400)
    plain = rmse(NEW["scores"].mean(axis=1))
    assert rmse(combiner(sample_weight=weights).predict(NEW["scores"])) < 1.05 * plain


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_a_stray_label_is_named_and_does_not_move_auto(metric):
    labels = np.append(1e9, FIT["labels"][1:])
    result = stackweights.fit(**FIT | {"labels": labels}, metric=metric, evaluate=False)
    assert [notice.code for notice in result.warnings] == ["wild_label"]
    assert rmse(result.combiner.predict(NEW["scores"])) < 3


def test_auto_widens_quantiles_that_are_too_narrow():
    def narrowed(fields):
        middle = fields["scores"][:, :, [1]]
        return fields | {"scores": middle + 0.2 * (fields["scores"] - middle)}

    new = narrowed(example("quantile", 4000, seed=1))
    predicted = combiner(narrowed(example("quantile", 1000))).predict(new["scores"])
    below = (new["labels"][:, None] < predicted).mean(axis=0)
    np.testing.assert_allclose(below, new["levels"], atol=0.03)


def test_an_offset_that_comes_and_goes_with_time_is_not_carried_forward():
    offsets = np.repeat([4, 5, 6, 3, -3, -4, 2, -1], 50)
    drifting = {"labels": FIT["labels"] + offsets}
    blind, aware = (
        combiner(**drifting),
        combiner(**drifting, time=np.arange(400), half_life="none"),
    )
    shifts = [np.mean(one.predict(NEW["scores"]) - NEW["labels"]) for one in (blind, aware)]
    assert abs(shifts[1]) < 0.3 * shifts[0]


def test_a_budget_picks_the_models_that_complement_each_other():
    twin = FIT["scores"][:, 0] + np.random.default_rng(3).normal(0, 0.1, 400)
    fields = {"scores": np.column_stack([FIT["scores"], twin]), "models": [*MODELS, "twin"]}
    used = set(combiner(**fields, max_models=2).required_models)
    assert "good" in used
    assert len(used & {"best", "twin"}) == 1


@pytest.mark.parametrize("problem", ["regression", "quantile"])
@pytest.mark.parametrize("method", ["auto", "greedy", "linear", "ensemsp"])
@pytest.mark.parametrize("n_rows", [1, 3, 12])
def test_very_few_rows_give_finite_predictions(problem, method, n_rows):
    fields = example(problem, n_rows)
    predicted = stackweights.fit(**fields, method=method).combiner.predict(fields["scores"] + 1)
    assert np.isfinite(predicted).all()
