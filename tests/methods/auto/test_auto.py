import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

import stackweights
from stackweights import Combiner, InputError
from stackweights.core.parallel import thread_budget
from stackweights.methods.auto import Auto
from stackweights.methods.method import FitContext
from stackweights.metrics.classification.log_loss import log_losses
from stackweights.solvers import projected_newton
from support.registered import METRIC_NAMES, metric_named
from support.simulated import as_profiles, simulate

LOG_LOSS = FitContext(metric_named("log_loss"))


def fit(scores, labels, **fields):
    return stackweights.fit(scores, labels, evaluate=False, prior=False, **fields)


def loss(probabilities, labels):
    return log_losses(labels, probabilities).mean()


def loss_on_the_rest(scores, labels, n_fitting, **fields):
    result = fit(scores[:n_fitting], labels[:n_fitting], **fields)
    assert result.report["solver"]["status"] == "optimal"
    return loss(result.combiner.predict_proba(scores[n_fitting:]), labels[n_fitting:])


@pytest.mark.parametrize(
    ("n_rows", "n_models", "n_classes"),
    [(300, 5, 2), (600, 5, 4), (20_000, 4, 2), (400, 500, 2), (1_000, 4, 100)],
)
def test_it_beats_equal_weights_and_every_model_on_new_rows(n_rows, n_models, n_classes):
    scores, labels = simulate(n_rows + 3_000, n_models, n_classes, signal=2.5)
    rivals = [scores[n_rows:].mean(axis=1), *scores[n_rows:].swapaxes(0, 1)]
    best = min(loss(rival, labels[n_rows:]) for rival in rivals)
    assert loss_on_the_rest(scores, labels, n_rows, classes=list(range(n_classes))) < 0.9 * best


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", METRIC_NAMES)
def test_every_metric_is_served(name, n_classes):
    scores, labels = simulate(4_400, 5, n_classes)
    metric = metric_named(name)
    combiner = fit(scores[:400], labels[:400], metric={"name": name, **metric.parameters}).combiner
    new = as_profiles(scores[400:], labels[400:])
    predicted, probabilities = combiner.predict_with_proba(new.scores)
    assert metric.loss(new, probabilities, np.array(predicted)) < metric.loss(new, new.scores[:, 0])
    has_rule = metric.has_decision_rule
    rule = "highest_score" if not has_rule else "threshold" if n_classes == 2 else "offsets"
    assert combiner.to_dict()["decision"]["rule"] == rule
    if rule == "threshold":
        assert (predicted == (probabilities[:, 1] >= combiner.threshold)).all()
    else:
        assert combiner.threshold is None


def test_the_order_of_models_and_classes_does_not_matter():
    scores, labels = simulate(300, 4, 3)
    models, classes = [2, 0, 3, 1], np.array([1, 2, 0])
    shuffled = scores[:, models][:, :, classes]
    expected = fit(scores, labels).combiner.predict_proba(scores)[:, classes]
    found = fit(shuffled, np.argsort(classes)[labels]).combiner.predict_proba(shuffled)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_number_of_threads_does_not_matter():
    data, documents = as_profiles(*simulate(3_000, 8, 5)), []
    for threads in (1, 3):
        with thread_budget(lambda threads=threads: threads):
            documents.append(Auto().fit(data, LOG_LOSS).formula.to_dict())
    assert documents[0] == documents[1]


def test_weights_decide_which_rows_count():
    scores, labels = simulate(1_000, 2, 2)
    noise = np.random.default_rng(1).permutation(scores[:, 0])
    early = np.arange(1_000)[:, None] < 500
    halves = np.stack([np.where(e, scores[:, 0], noise) for e in (early, ~early)], axis=1)
    for model, weights in enumerate((1 + 99 * early[:, 0], 100 - 99 * early[:, 0])):
        assert (
            fit(halves, labels, sample_weight=weights).report["importance"][f"model_{model}"] > 0.9
        )


def test_rows_of_negligible_weight_do_not_loosen_the_shrinkage():
    scores, labels = simulate(2_000, 4, 2)
    folds, weights = np.arange(2_000) % 5, np.where(np.arange(2_000) < 100, 1, 1e-9)
    padded = fit(scores, labels, sample_weight=weights, folds=folds).combiner
    alone = fit(scores[:100], labels[:100], folds=folds[:100]).combiner
    np.testing.assert_allclose(padded.predict_proba(scores), alone.predict_proba(scores), atol=0.01)


def test_votes_margins_and_percentages_work_together():
    scores, labels = simulate(4_500, 4, 3)
    mixed = scores.copy()
    mixed[:, 0] = 40 * np.log(scores[:, 0]) + 7
    mixed[:, 1] *= 100
    mixed[:, 3] = np.eye(3)[scores[:, 3].argmax(axis=1)]
    assert loss_on_the_rest(mixed, labels, 500) < 1.04 * loss_on_the_rest(scores, labels, 500)


def test_votes_alone_give_calibrated_probabilities():
    scores, labels = simulate(4_500, 7, 3)
    votes = np.eye(3)[scores.argmax(axis=2)]
    probabilities = fit(votes[:500], labels[:500]).combiner.predict_proba(votes[500:])
    accuracy = np.mean(probabilities.argmax(axis=1) == labels[500:])
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)
    assert accuracy > np.mean(votes[500:, 0].argmax(axis=1) == labels[500:])


@pytest.mark.parametrize("n_fitting", [2_000, 30_000])
def test_rare_positives_from_rebalanced_models(n_fitting):
    rng = np.random.default_rng(0)
    labels = (np.arange(n_fitting + 60_000) % 200 == 0).astype(int)
    evidence = 3 * labels + rng.normal(size=len(labels))
    scores = expit(3 * (evidence[:, None] + 0.3 * rng.normal(size=(len(labels), 4))) - 4.5)
    combiner = fit(scores[:n_fitting], labels[:n_fitting], metric="f1").combiner
    predicted, probabilities = combiner.predict_with_proba(scores[n_fitting:])
    truth, ideal = labels[n_fitting:], expit(3 * evidence[n_fitting:] - 4.5 - np.log(199))
    assert probabilities[:, 1].mean() == pytest.approx(
        0.005, rel=1.5 / labels[:n_fitting].sum() ** 0.5
    )
    assert loss(probabilities, truth) < 1.2 * loss(np.column_stack([1 - ideal, ideal]), truth)

    def f1(called):
        return 2 * (called @ truth) / (called.sum() + truth.sum())

    assert f1(np.array(predicted)) > max(f1(1 * (ideal > t)) for t in (0.2, 0.3, 0.4)) - 0.05


def test_noise_models_beside_good_ones_get_exactly_zero():
    scores, labels = simulate(600, 3, 2)
    noise = simulate(600, 10, 2, seed=1, signal=0)[0]
    required = fit(np.hstack([noise, scores]), labels).combiner.required_models
    assert {"model_10", "model_11"} <= set(required) <= {"model_10", "model_11", "model_12"}


def test_the_true_probabilities_are_left_nearly_as_they_are():
    excess = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        scores = np.column_stack([rng.beta(0.5, 0.5, 10_500), rng.random(10_500)])
        labels = 1 * (rng.random(10_500) < scores[:, 0])
        ideal = loss(np.column_stack([1 - scores[500:, 0], scores[500:, 0]]), labels[500:])
        excess.append(loss_on_the_rest(scores, labels, 500) - ideal)
    assert np.mean(excess) < 0.002


@pytest.mark.parametrize(("n_rows", "n_models"), [(50, 30), (5_000, 1), (1_000, 5)])
def test_noise_alone_gives_about_the_class_frequencies_and_still_uses_a_model(n_rows, n_models):
    losses = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        scores, labels = rng.random((n_rows + 2_000, n_models)), np.arange(n_rows + 2_000) % 5 // 4
        result = fit(scores[:n_rows], labels[:n_rows])
        assert sum(result.report["importance"].values()) == pytest.approx(1)
        losses.append(loss(result.combiner.predict_proba(scores[n_rows:]), labels[n_rows:]))
    assert np.mean(losses) < -(0.2 * np.log(0.2) + 0.8 * np.log(0.8)) + 0.001 + 2 / n_rows


@pytest.mark.parametrize("n_classes", [4, 14])
def test_class_experts_are_each_trusted_for_their_class(n_classes):
    rng = np.random.default_rng(0)
    labels, eye = rng.integers(n_classes, size=4_000), np.eye(n_classes)
    logits = rng.normal(size=(4_000, n_classes, n_classes)) + 3 * eye[labels][:, None] * eye
    combiner = fit(softmax(logits, axis=2), labels).combiner
    assert combiner._recipe.formula.class_weights().argmax(axis=0).tolist() == list(
        range(n_classes)
    )


def test_a_class_with_no_rows_gets_a_small_probability():
    scores, labels = simulate(400, 3, 4)
    result = fit(scores[labels != 2], labels[labels != 2], classes=[0, 1, 2, 3])
    assert 0 < result.combiner.predict_proba(scores[labels != 2])[:, 2].mean() < 0.02


def test_orderings_tilt_the_weights_of_a_small_fit():
    scores, labels = simulate(30, 2, 2)
    shares = [
        fit(scores, labels, orderings=[{"better": better, "worse": worse}]).report["importance"]
        for better, worse in (("model_0", "model_1"), ("model_1", "model_0"))
    ]
    assert shares[0]["model_0"] > shares[1]["model_0"] + 0.2


def test_a_solver_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(projected_newton, "_MOST_STEPS", 1)
    result = fit(*simulate(300, 4, 3))
    assert result.report["solver"]["status"] == "not_converged"
    assert result.report["solver"]["gap"] > 1e-4
    assert "not_converged" in [warning.code for warning in result.warnings]


def test_it_takes_no_options():
    with pytest.raises(InputError, match="rounds"):
        fit(*simulate(), method={"name": "auto", "rounds": 3})


@settings(max_examples=120)
@given(
    shape=st.tuples(st.integers(2, 60), st.integers(1, 6), st.sampled_from([2, 3, 5, 14])),
    signal=st.sampled_from([-2, 0, 1.5, 60]),
    name=st.sampled_from(METRIC_NAMES),
    extra=st.sampled_from(["none", "votes", "weights", "time", "groups"]),
    seed=st.integers(0, 1_000),
)
def test_any_small_problem_gives_a_usable_combiner(shape, signal, name, extra, seed):
    scores, labels = simulate(*shape, seed=seed, signal=signal)
    rng = np.random.default_rng(seed)
    if extra == "votes":
        scores = np.eye(shape[2])[scores.argmax(axis=2)]
    fields = {
        "weights": {"weights": np.exp(6 * rng.normal(size=shape[0]))},
        "time": {"time": np.arange(shape[0])},
        "groups": {"groups": rng.integers(4, size=shape[0])},
    }
    data = as_profiles(scores, labels, **fields.get(extra, {}))
    fitted = Auto().fit(data, FitContext(metric_named(name)))
    combiner = Combiner(dict(fitted.method), fitted.recipe(data))
    loaded = Combiner.from_dict(json.loads(json.dumps(combiner.to_dict(), allow_nan=False)))
    probabilities = loaded.predict_proba({m: scores[:, j] for j, m in enumerate(data.models)})
    np.testing.assert_allclose(probabilities, fitted.predict(data)[0])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert loaded.required_models
    assert fitted.solver.status == "optimal"


@pytest.mark.parametrize(("n_rows", "n_classes"), [(600, 50), (2_500, 300)])
def test_many_classes_do_as_well_as_the_true_mean_of_logits(n_rows, n_classes):
    rng, total = np.random.default_rng(0), n_rows + 1_500
    labels = rng.integers(n_classes, size=total)
    shared = rng.normal(size=(total, n_classes)) + 3 * np.eye(n_classes)[labels]
    logits = shared[:, None] + 0.8 * rng.normal(size=(total, 3, n_classes))
    ideal = softmax(3 / (1 + 0.8**2 / 3) * logits[n_rows:].mean(axis=1), axis=1)
    found = loss_on_the_rest(softmax(2 * logits, axis=2), labels, n_rows, classes=range(n_classes))
    assert found < 1.006 * loss(ideal, labels[n_rows:])


def test_experts_among_very_many_classes_are_still_found():
    rng = np.random.default_rng(0)
    labels, knows = rng.integers(100, size=7_000), np.arange(100) % 4 == np.arange(4)[:, None]
    logits = rng.normal(size=(7_000, 4, 100)) + 4 * np.eye(100)[labels][:, None] * knows
    combiner = fit(softmax(logits, axis=2), labels).combiner
    assert "corrected_pool" in combiner.method["components"]
    trusted = combiner._recipe.formula.class_weights().argmax(axis=0)
    assert np.mean(trusted == np.arange(100) % 4) > 0.9


@pytest.mark.parametrize("wild", [-100, -9999, -1e12, 1e12])
def test_a_wild_margin_does_not_silence_the_best_model(wild):
    scores, labels = simulate(3_400, 3, 2, signal=2.5)
    margins, kinds = np.log(scores), ["margin"] * 3
    new, losses = as_profiles(margins[400:], labels[400:], score_types=kinds), []
    for value in (0, wild):
        given = margins[:400].copy()
        given[np.flatnonzero(labels[:400])[0], 0, 1] = value
        fitted = Auto().fit(as_profiles(given, labels[:400], score_types=kinds), LOG_LOSS)
        losses.append(loss(fitted.predict(new).values, new.labels))
        assert fitted.formula.used()[0]
    assert losses[1] < 1.06 * losses[0]
