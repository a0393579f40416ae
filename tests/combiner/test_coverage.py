import json
from functools import cache

import numpy as np
import pytest

import stackweights
from stackweights.combiner.conformal.quantiles import conformal_quantiles
from support.problems import example
from support.simulated import simulate


def numbers(n_rows, seed, *, uneven=False, skewed=False):
    """Three models. Where `uneven`, their disagreement shows how large the error is."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 10, n_rows)
    sizes = np.exp(rng.normal(0, 0.9 * uneven, n_rows))
    noise = rng.exponential(size=n_rows) ** 2 if skewed else sizes * rng.normal(size=n_rows)
    return truth[:, None] + sizes[:, None] * rng.normal(size=(n_rows, 3)) * 0.3, truth + noise


def intervals(coverage=0.9, **kind):
    combiner = stackweights.fit(*numbers(1_500, 0, **kind), method="equal").combiner
    scores, labels = numbers(6_000, 1, **kind)
    lower, upper = combiner.predict_interval(scores, coverage)
    return combiner.predict(scores), lower, upper, labels


@cache
def fitted(problem):
    return stackweights.fit(**example(problem, 60), method="equal").combiner


@pytest.mark.parametrize("n_rows", [8, 9, 19, 50])
def test_the_quantile_is_the_textbook_one(n_rows):
    misses = np.random.default_rng(0).permutation(n_rows) + 1.0
    rank = -(-9 * (n_rows + 1) // 10)
    found = conformal_quantiles(misses, np.full(n_rows, 1 / n_rows), np.array([0.9]))
    assert found == [rank if rank <= n_rows else np.inf]


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_sets_cover_at_the_rate_over_many_small_fits(coverage):
    covered = []
    for seed in range(12):
        scores, labels = simulate(1_150, 3, 4, seed)
        names = np.array(list("abcd"))[labels]
        combiner = stackweights.fit(scores[:150], names[:150], method="equal").combiner
        sets = combiner.predict_sets(scores[150:], coverage)
        covered += [name in one for name, one in zip(names[150:], sets, strict=True)]
    assert np.mean(covered) == pytest.approx(coverage, abs=0.025)


def test_sets_grow_with_the_coverage_from_empty_to_every_class():
    combiner, scores = fitted("ordinal"), example("ordinal", 50, seed=1)["scores"]
    low, middle, high = (combiner.predict_sets(scores, rate) for rate in (0.2, 0.9, 0.999))
    assert [] in low
    assert all(set(a) <= set(b) for a, b in zip(low, middle, strict=True))
    assert high == [[0, 1, 2]] * 50 != middle


def test_intervals_are_wider_where_the_models_disagree_only_if_that_pays():
    centre, lower, upper, labels = intervals(uneven=True)
    assert np.mean((lower <= labels) & (labels <= upper)) == pytest.approx(0.9, abs=0.02)
    assert np.mean(upper - lower) < 0.9 * 2 * np.quantile(np.abs(labels - centre), 0.9)
    _, lower, upper, labels = intervals()
    assert np.mean((lower <= labels) & (labels <= upper)) == pytest.approx(0.9, abs=0.02)
    assert np.ptp(upper - lower) < 1e-9


def test_intervals_lean_toward_a_long_tail():
    centre, lower, upper, labels = intervals(skewed=True)
    assert np.mean((lower <= labels) & (labels <= upper)) == pytest.approx(0.9, abs=0.02)
    assert (upper - centre > 2 * (centre - lower)).all()
    assert (lower < centre).all()


def test_coverage_is_of_the_weighted_rows():
    scores, labels = numbers(1_000, 0)
    labels[::2] += np.random.default_rng(0).normal(0, 20, 500)
    weights = np.where(np.arange(1_000) % 2, 1, 1e-3)
    combiner = stackweights.fit(scores, labels, sample_weight=weights, method="equal").combiner
    lower, upper = combiner.predict_interval(scores, 0.9)
    assert np.mean(upper - lower) == pytest.approx(2 * 1.645, rel=0.12)


def test_the_document_keeps_a_small_table_that_answers_the_same():
    combiner = stackweights.fit(*numbers(2_000, 0, uneven=True), method="equal").combiner
    loaded = stackweights.Combiner.from_dict(json.loads(json.dumps(combiner.to_dict())))
    scores = numbers(20, 1, uneven=True)[0]
    scores[0], scores[1, 0] = np.nan, np.nan
    with pytest.warns(UserWarning, match="coverage_not_guaranteed"):
        before, after = (
            one.predict_interval(scores, 0.8, missing="skip") for one in (combiner, loaded)
        )
    np.testing.assert_array_equal(before, after)
    assert np.isfinite(after).all()
    assert len(combiner.to_dict()["conformal"]["bounds"]) < 70


@pytest.mark.parametrize(
    ("problem", "call", "coverage", "code", "words"),
    [
        ("classification", "predict_sets", 90, "invalid_value", "such as 0.9"),
        ("classification", "predict_sets", None, "missing_field", "'coverage' is missing"),
        ("classification", "predict_interval", 0.9, "wrong_problem", "Use predict_sets"),
        ("regression", "predict_sets", 0.9, "wrong_problem", "Use predict_interval"),
        ("regression", "predict_interval", 0.99, "invalid_value", "60 held-out rows .* 0.98"),
        ("quantile", "predict_interval", 0.9, "invalid_value", "is for quantile"),
        ("multilabel", "predict_sets", 0.9, "invalid_value", "is for multilabel"),
    ],
)
def test_what_cannot_be_answered_is_refused(problem, call, coverage, code, words):
    with pytest.raises(stackweights.InputError, match=words) as caught:
        getattr(fitted(problem), call)(example(problem, 5)["scores"], coverage)
    assert caught.value.code == code


def test_it_needs_a_fit_that_held_rows_out():
    scores, labels = simulate(60, 2, 3)
    with pytest.raises(stackweights.InputError, match="'evaluate' on") as caught:
        stackweights.fit(scores, labels, evaluate=False).combiner.predict_sets(scores, 0.9)
    assert (caught.value.code, caught.value.field) == ("coverage_unavailable", "coverage")
