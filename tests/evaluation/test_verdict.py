"""The verdict credits combining only with what calibrating one model would not give."""

import re

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import stackweights
from support.simulated import simulate


def underconfident(seed, copies, n_rows=1_500):
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=n_rows)
    evidence = 2 * labels[:, None] - 1 + rng.normal(size=(n_rows, 1 if copies else 4))
    return expit(0.8 * evidence + rng.normal(size=(n_rows, 4)) * [0, 0.3, 0.3, 0.3]), labels


@pytest.mark.parametrize("method", ["auto", "greedy", "type2"])
def test_noisy_copies_give_calibration_only(method):
    report = stackweights.fit(
        *underconfident(0, copies=True), method=method, metric="log_loss"
    ).report
    message, split = report["verdict"]["message"], report["gain_split"]
    assert report["verdict"]["code"] == "calibration_only"
    assert message.startswith("No gain from combining was shown")
    assert all(part in message for part in ("'model_0'", "95% interval", "'max_models'"))
    assert split["calibration"] > 0.05 > 10 * abs(split["combining"])
    total = report["gain"]["best_single"]["estimate"]
    assert split["calibration"] + split["combining"] == pytest.approx(total)


def test_the_rival_is_what_one_model_would_be_fitted_to():
    scores, labels = underconfident(0, copies=True)
    together, alone = (stackweights.fit(scores, labels, max_models=most) for most in (None, 1))
    assert alone.combiner.required_models == (together.report["gain_split"]["model"],)
    assert together.report["held_out"]["best_calibrated"] == alone.report["held_out"]["combiner"]
    assert alone.report["verdict"]["code"] == "calibration_only"


def test_the_headline_of_a_real_gain_has_one_number_and_its_interval():
    report = stackweights.fit(*underconfident(0, copies=False)).report
    gain = report["gain"]["best_calibrated"]
    figures = re.findall(r"\d\.\d+", report["verdict"]["message"])
    assert report["verdict"]["code"] == "better"
    assert figures == [f"{value:.4f}" for value in (gain["estimate"], *gain["interval"])]


def test_a_threshold_for_the_metric_is_not_combining_either():
    scores, labels = underconfident(1, copies=True, n_rows=6_000)
    rows = (labels == 0) | (np.arange(6_000) % 10 == 0)
    report = stackweights.fit(scores[rows], labels[rows], metric="f1").report
    assert report["verdict"]["code"] == "calibration_only"


def test_hard_votes_are_charged_for_their_error_rate_not_for_certainty():
    scores, labels = simulate(1_000, 5, 2)
    report = stackweights.fit(scores.argmax(axis=2), labels).report
    error = 1 - report["held_out"]["best_single"]["accuracy"]
    entropy = -error * np.log(error) - (1 - error) * np.log(1 - error)
    assert report["held_out"]["best_single"]["log_loss"] == pytest.approx(entropy, abs=0.01)
    assert report["held_out"]["equal"]["log_loss"] < entropy


def test_held_out_predictions_give_the_reported_score_and_are_sent_only_on_request(tmp_path):
    scores, labels = simulate(300, 3, 3)
    weights = np.arange(300) % 7 > 0
    result = stackweights.fit(scores, labels, sample_weight=weights)
    own = result.held_out_predictions
    np.testing.assert_array_equal(own.rows, np.flatnonzero(weights))
    reported = result.report["held_out"]["combiner"]
    assert log_loss(labels[own.rows], own.probabilities) == pytest.approx(reported["log_loss"])
    assert np.mean(own.labels == labels[own.rows]) == pytest.approx(reported["accuracy"])
    assert "held_out_predictions" not in result.to_dict()
    asked = stackweights.fit(scores, labels, sample_weight=weights, return_held_out=True)
    received = stackweights.FitResult.from_dict(asked.to_dict()).held_out_predictions
    np.testing.assert_array_equal(received.probabilities, own.probabilities)
    assert result.to_html(tmp_path / "report.html") == (tmp_path / "report.html").read_text()
    result.export(tmp_path / "combiner.sql")
    assert "FROM scores" in (tmp_path / "combiner.sql").read_text()


def test_the_command_says_how_to_get_the_one_model_with_its_own_flag(run, tmp_path):
    scores, labels = underconfident(0, copies=True)
    np.savez(tmp_path / "oof.npz", scores=scores, labels=labels)
    assert "which --max-models 1 gives you" in run(f"fit {tmp_path}/oof.npz").out
