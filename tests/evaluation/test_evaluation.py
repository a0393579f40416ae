import numpy as np
import pytest
from sklearn.metrics import accuracy_score, log_loss

import stackweights
from stackweights.core.limits import Limits
from stackweights.fitting.request import parse_request
from stackweights.fitting.run import run_fit
from stackweights.methods.rules import FixedRule
from support.registered import METRIC_NAMES
from support.simulated import simulate

SCORES, LABELS = simulate(300, 4, 3)


def independent_models(n_rows, n_models=5):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=n_rows)
    return 1 / (1 + np.exp(0.5 - labels[:, None] - rng.normal(size=(n_rows, n_models)))), labels


@pytest.mark.parametrize("method", ["auto", "type2", "best_single"])
def test_held_out_is_what_refitting_by_hand_on_each_fold_gives(method):
    folds, weights = np.arange(300) % 4, 1.0 + np.arange(300) % 3
    groups = {"method": method, "metric": "log_loss"}
    report = stackweights.fit(SCORES, LABELS, folds=folds, sample_weight=weights, **groups).report
    ours, single, rates = np.empty((3, 300, 3))
    called = np.empty(300)
    for fold in range(4):
        test, train = folds == fold, folds != fold
        given = {"folds": folds[train], "sample_weight": weights[train], "evaluate": False}
        result = stackweights.fit(SCORES[train], LABELS[train], **groups, **given)
        called[test], ours[test] = result.combiner.predict_with_proba(SCORES[test])
        losses = [
            log_loss(LABELS[train], s, sample_weight=weights[train])
            for s in SCORES[train].swapaxes(0, 1)
        ]
        single[test] = SCORES[test, np.argmin(losses)]
        rates[test] = np.bincount(LABELS[train], weights[train]) / weights[train].sum()
    expected = {
        "combiner": ours,
        "best_single": single,
        "equal": SCORES.mean(1),
        "base_rate": rates,
    }
    for name, probabilities in expected.items():
        loss = log_loss(LABELS, probabilities, sample_weight=weights)
        assert report["held_out"][name]["log_loss"] == pytest.approx(loss, rel=1e-4)
    accuracy = accuracy_score(LABELS, called, sample_weight=weights)
    assert report["held_out"]["combiner"]["accuracy"] == pytest.approx(accuracy)
    assert report["held_out"]["base_rate"]["roc_auc"] == pytest.approx(0.5)


@pytest.mark.parametrize("name", METRIC_NAMES)
def test_a_real_gain_is_claimed_with_the_right_sign_on_every_metric(name):
    metric = {"name": name, "fpr": 0.1} if name == "recall_at_fpr" else name
    report = stackweights.fit(*independent_models(800), metric=metric).report
    gain, held_out = report["gain"]["best_single"], report["held_out"]
    difference = abs(held_out["combiner"][name] - held_out["best_single"][name])
    assert 0 < gain["interval"][0] < gain["estimate"] < gain["interval"][1]
    assert gain["estimate"] == pytest.approx(difference)
    assert gain["claimed"]


def test_no_gain_over_one_good_model_is_said_plainly():
    rng = np.random.default_rng(1)
    chance = rng.beta(0.5, 0.5, 500)
    scores = {"good": chance, "noise": rng.random(500)}
    verdict = stackweights.fit(scores, rng.random(500) < chance).report["verdict"]
    assert verdict["code"] in ("no_better_than_best_single", "worse_than_best_single")
    assert "no better than model 'good' alone" in verdict["message"]


def test_repeated_rows_in_groups_do_not_narrow_the_interval():
    scores, labels = independent_models(100)

    def width(copies, **fields):
        rows = np.repeat(np.arange(100), copies)
        fields = dict.fromkeys(fields, rows)
        report = stackweights.fit(scores[rows], labels[rows], method="equal", **fields).report
        return np.ptp(report["gain"]["base_rate"]["interval"])

    assert width(9, groups=True) == pytest.approx(width(1), rel=0.1)
    assert width(9) == pytest.approx(width(1) / 3, rel=0.15)


def test_with_time_no_fit_sees_the_last_rows_but_the_final_one(monkeypatch):
    latest = []
    fit = FixedRule.fit
    monkeypatch.setattr(FixedRule, "fit", lambda *a: latest.append(a[1].time.max()) or fit(*a))
    report = stackweights.fit(SCORES, LABELS, method="equal", time=np.arange(300)).report
    assert latest == [299, 49, 99, 149, 199, 249]
    assert report["validation"]["scheme"] == "by_time"
    assert report["validation"]["rows_scored"] == 250


def test_large_data_is_validated_on_one_split_with_intervals_on_importance():
    report = stackweights.fit(*independent_models(60_000, 3), method="greedy").report
    assert report["validation"]["splits"] == 1
    for name, (low, high) in report["importance_intervals"].items():
        assert 0.2 < low <= report["importance"][name] <= high < 0.5


def test_calibration_bins_show_an_overconfident_rule():
    scores, labels = simulate(2_000, 6, 2)

    def error(method):
        return stackweights.fit(scores, labels, method=method).report["calibration"][
            "expected_error"
        ]

    assert error("auto") < 0.03 < 0.06 < error("product")


def test_errors_of_near_copies_correlate():
    scores, labels = independent_models(500, 2)
    report = stackweights.fit(np.column_stack([scores, scores[:, 0] ** 1.1]), labels).report
    matrix = np.array(report["error_correlation"]["matrix"])
    assert matrix[0, 2] > 0.95
    assert abs(matrix[0, 1]) < 0.15


def test_two_rows_fit_with_a_warning_in_place_of_held_out():
    scores = [[[0.9, 0.1], [0.6, 0.4]], [[0.2, 0.8], [0.5, 0.5]]]
    result = stackweights.fit(scores, ["ham", "spam"], method={"name": "linear", "lambda": 0.001})
    assert result.report["held_out"] is None
    assert "too_few_rows" in [notice.code for notice in result.warnings]
    assert result.combiner.predict(scores).tolist() == ["ham", "spam"]


@pytest.mark.parametrize("method", ["auto", "type2", "lpboost"])
def test_results_do_not_depend_on_the_number_of_threads(method, monkeypatch):
    monkeypatch.setattr("stackweights.core.parallel._CELLS_WORTH_THREADS", 0)
    request = parse_request({"scores": SCORES, "labels": LABELS, "method": method}, Limits())
    one, three = (run_fit(request, threads=lambda count=count: count) for count in (1, 3))
    assert one.combiner == three.combiner
    assert one.report | {"solver": None} == three.report | {"solver": None}


def test_progress_rises_to_one():
    shares = []
    request = parse_request({"scores": SCORES, "labels": LABELS, "method": "equal"}, Limits())
    run_fit(request, progress=lambda share, _stage: shares.append(share))
    assert shares == sorted(shares)
    assert (shares[0], shares[-1], len(shares) > 5) == (0, 1, True)


@pytest.mark.parametrize("metric", ["f1", {"name": "recall_at_fpr", "fpr": 0.1}])
def test_noise_does_not_beat_guessing_where_the_commonest_class_scores_zero(metric):
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 4 == 0
    report = stackweights.fit(rng.random((600, 4)), labels, metric=metric).report
    assert report["verdict"]["code"] == "no_better_than_base_rate"
    assert report["held_out"]["base_rate"]["f1"] == pytest.approx(0.4)


def test_nothing_is_measured_when_the_tested_rows_hold_one_class():
    scores, _ = independent_models(120)
    report = stackweights.fit(scores, np.arange(120) < 8, time=np.arange(120)).report
    assert report["verdict"]["code"] == "not_evaluated"


def test_the_verdict_is_plain_when_every_fold_chose_the_same():
    scores, labels = independent_models(300, 2)
    scores[:, 1] = np.random.default_rng(1).random(300)
    assert "folds" not in stackweights.fit(scores, labels).report["gain"]["best_single"]["verdict"]


def test_weights_that_leave_few_rows_are_named():
    weights = np.where(np.arange(300) < 4, 1e4, 1.0)
    result = stackweights.fit(SCORES, LABELS, sample_weight=weights, evaluate=False)
    [warning] = result.warnings
    assert warning.code == "uneven_weights"
    assert "count as 4.1" in warning.message
