import numpy as np
import pytest
from scipy.special import softmax

import stackweights
from stackweights.methods.auto.absence import fit_absence
from stackweights.metrics.classification.log_loss import log_losses
from support.simulated import simulate


def calibrated(n_rows, n_classes, rng):
    labels = rng.integers(n_classes, size=n_rows)
    return softmax(np.eye(n_classes)[labels] + rng.normal(size=(n_rows, n_classes)), axis=1), labels


@pytest.mark.parametrize("n_classes", [2, 5])
def test_gaps_at_random_rarely_get_a_weight(n_classes):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        held_out, labels = calibrated(300, n_classes, rng)
        gaps = rng.random((300, 8)) < np.linspace(0.02, 0.98, 8)
        alarms += fit_absence(held_out, gaps, labels, np.ones(300))[0].any()
    assert alarms <= 8


def test_a_gaps_weight_is_its_log_odds_ratio_and_a_copy_adds_none():
    rng = np.random.default_rng(0)
    held_out, labels = calibrated(20_000, 2, rng)
    gap = rng.random(20_000) < np.where(labels, 0.6, 0.2)
    weights, _ = fit_absence(held_out, np.column_stack([gap, gap]), labels, np.ones(20_000))
    assert np.diff(weights).sum() == pytest.approx(np.log(0.6 / 0.4 / 0.25), abs=0.12)


def test_auto_learns_from_a_model_that_declines_one_class():
    scores, labels = simulate(6_000, 3, 2)
    losses = []
    for chances in (0.4, np.where(labels, 0.7, 0.1)):
        gapped = scores.copy()
        gapped[np.random.default_rng(1).random(6_000) < chances, 2] = np.nan
        result = stackweights.fit(gapped[:1_500], labels[:1_500], missing="skip", evaluate=False)
        found = result.combiner.predict_proba(gapped[1_500:])
        losses.append(log_losses(labels[1_500:], found).mean())
    assert losses[1] < 0.8 * losses[0]


def test_a_model_that_covers_a_hundredth_of_the_rows_is_trusted_there():
    scores, labels = simulate(20_000, 3, 2)
    covered = np.random.default_rng(0).random(20_000) < 0.01
    scores[:, 0] = np.where(covered[:, None], 0.02 + 0.96 * np.eye(2)[labels], np.nan)
    result = stackweights.fit(scores[:10_000], labels[:10_000], missing="skip", evaluate=False)
    new = 10_000 + np.flatnonzero(covered[10_000:])
    assert np.mean(result.combiner.predict(scores[new]) == labels[new]) > 0.95


@pytest.mark.parametrize("n_rows", [60, 600])
def test_hundreds_of_seldom_seen_forecasters_do_as_well_as_their_mean(n_rows):
    scores, labels = simulate(n_rows + 2_000, 200, 2)
    scores[np.random.default_rng(0).random(scores.shape[:2]) > 0.06] = np.nan
    losses = []
    for given in (scores, np.nanmean(scores, axis=1, keepdims=True)):
        result = stackweights.fit(given[:n_rows], labels[:n_rows], missing="skip", evaluate=False)
        found = result.combiner.predict_proba(given[n_rows:])
        losses.append(log_losses(labels[n_rows:], found).mean())
    assert losses[0] < 1.05 * losses[1]
