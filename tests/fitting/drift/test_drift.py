from datetime import date, timedelta

import numpy as np
import pytest

import stackweights
from stackweights import InputError
from stackweights.metrics.classification.log_loss import log_losses
from support.simulated import simulate

DAYS = [date(2024, 1, 1) + timedelta(days=day) for day in range(200)]


def fit(scores, labels, **fields):
    return stackweights.fit(scores, labels, **{"evaluate": False, "prior": False, **fields})


def drifted(result):
    return [one.message for one in result.warnings if one.code == "model_drift"]


def broken(n_rows, since, seed=0):
    scores, labels = simulate(n_rows, 4, 3, seed=seed)
    scores[since:, 0] = np.random.default_rng(seed).permutation(scores[since:, 0])
    return scores, labels


@pytest.mark.parametrize("method", ["auto", "greedy", "type1"])
def test_a_half_life_is_a_sample_weight_that_halves(method):
    scores, labels = simulate(200, 3, 2)
    time = np.random.default_rng(0).random(200) * 90
    given = fit(scores, labels, method=method, time=time, half_life=40)
    weights = 0.5 ** ((time.max() - time) / 40)
    by_hand = fit(scores, labels, method=method, time=time, half_life="none", sample_weight=weights)
    assert (given.combiner.method["half_life"], by_hand.combiner.method["half_life"]) == (
        40,
        "none",
    )
    expected = by_hand.combiner.predict_proba(scores)
    np.testing.assert_allclose(given.combiner.predict_proba(scores), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("given", "days", "stated"),
    [("P4W", 28, "P28D"), ("PT60H", 2.5, "P2DT12H"), (timedelta(days=400), 400, "P400D")],
)
def test_a_duration_suits_dates(given, days, stated):
    scores, labels = simulate(200, 3, 2)
    dated = fit(scores, labels, time=DAYS, half_life=given).combiner
    numbered = fit(scores, labels, time=np.arange(200), half_life=days).combiner
    assert dated.method["half_life"] == stated
    np.testing.assert_allclose(dated.predict_proba(scores), numbered.predict_proba(scores))


@pytest.mark.parametrize(
    ("time", "half_life", "advice"),
    [
        (None, 5, "needs 'time'"),
        (DAYS, 5, "P30D"),
        (DAYS, "Plenty", "P30D"),
        (DAYS, "P0D", "P30D"),
        *((range(200), wrong, "above 0") for wrong in ("P5D", 0, -1, True, float("nan"), [1, 2])),
    ],
)
def test_a_half_life_that_cannot_be_meant_is_refused(time, half_life, advice):
    with pytest.raises(InputError, match=advice) as caught:
        fit(*simulate(200), time=time and list(time), half_life=half_life)
    assert caught.value.field == "half_life"


def test_a_tiny_half_life_still_gives_a_combiner():
    scores, labels = simulate(200, 3, 2)
    combiner = fit(scores, labels, time=np.arange(200), half_life=1e-300).combiner
    np.testing.assert_allclose(combiner.predict_proba(scores).sum(axis=1), 1)


@pytest.mark.parametrize("metric", ["log_loss", "accuracy", "roc_auc"])
def test_a_model_that_broke_is_named_and_costs_little(metric):
    scores, labels = broken(5_000, since=1_600)
    result = fit(scores[:2_000], labels[:2_000], time=np.arange(2_000), metric=metric)
    (message,) = drifted(result)
    assert "'model_0'" in message
    assert "latest 400 of" in message
    assert 0 < result.combiner.method["half_life"] <= 2_000
    without = fit(scores[:2_000, 1:], labels[:2_000]).combiner.predict_proba(scores[2_000:, 1:])
    ours = result.combiner.predict_proba(scores[2_000:])
    assert (
        log_losses(labels[2_000:], ours).mean() < 1.02 * log_losses(labels[2_000:], without).mean()
    )


def test_other_methods_warn_and_choose_nothing():
    result = fit(*broken(1_000, since=700), time=np.arange(1_000), method="greedy")
    assert len(drifted(result)) == 1
    assert "half_life" not in result.combiner.method


def test_steady_models_keep_every_row_and_get_no_warning():
    results = [fit(*simulate(600, seed=seed), time=np.arange(600)) for seed in range(10)]
    assert not any(map(drifted, results))
    assert sum(result.combiner.method["half_life"] == "none" for result in results) >= 8


def test_neither_harder_rows_nor_a_model_that_improved_is_a_decline():
    easy, hard = simulate(1_500, signal=2.5), simulate(500, seed=1, signal=0.5)
    harder = [np.concatenate(pair) for pair in zip(easy, hard, strict=True)]
    assert not drifted(fit(*harder, time=np.arange(2_000), half_life="none"))
    assert not drifted(fit(*broken(2_000, since=500), time=-np.arange(2_000), half_life="none"))


def test_a_changed_base_rate_shortens_the_memory():
    rng = np.random.default_rng(0)
    labels = 1 * (rng.random(3_000) < np.where(np.arange(3_000) < 1_800, 0.5, 0.12))
    margins = labels[:, None] - 0.5 + rng.normal(size=(3_000, 2))
    combiner = fit(margins, labels, time=np.arange(3_000)).combiner
    assert combiner.method["half_life"] < 1_100
    assert combiner.predict_proba(margins[1_800:])[:, 1].mean() < 0.2


@pytest.mark.parametrize("n_times", [1, 2, 5])
@pytest.mark.parametrize("n_rows", [4, 40, 400])
def test_few_rows_or_few_distinct_times_still_fit_and_report(n_rows, n_times):
    time = np.arange(n_rows) * n_times // n_rows
    result = fit(*broken(n_rows, since=n_rows // 2), time=time, evaluate=True)
    assert result.combiner.method["half_life"] == "none" or n_times > 1


def test_a_regressor_that_broke_is_left_out():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=1_000)
    values = labels[:, None] + rng.normal(size=(1_000, 3)) * [0.2, 0.5, 0.6]
    values[800:, 0] = rng.normal(size=200)
    days = np.datetime64("2022-01-01") + np.arange(1_000)
    result = fit(values, labels, time=days)
    assert len(drifted(result)) == 1
    assert result.combiner.required_models == ("model_1", "model_2")
    assert result.combiner.method["half_life"] in ("P999D", "P333D")


def test_a_model_that_stopped_being_overconfident_has_not_drifted():
    scores, labels = simulate(2_000, 4, 2)
    scores[:1_200, 0] **= 4
    scores /= scores.sum(axis=2, keepdims=True)
    result = fit(scores, labels, time=np.arange(2_000))
    assert not drifted(result)
    assert "model_0" in result.combiner.required_models
