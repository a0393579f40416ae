"""Scores on another scale must be worth as much as the same scores on the usual one."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

import stackweights
from stackweights import Combiner

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=5_000)
LOGITS = 2 * (2 * LABELS[:, None] - 1 + RNG.normal(size=(5_000, 2)))
FITTED, FRESH = slice(1_000), slice(1_000, None)
MARGINS = {"shifted": lambda z: z - 40, "credit scores": lambda z: 600 + 25 * z}
PROBABILITIES = {
    "of a rarer population": lambda z: expit(z - 12),
    "in a narrow band": lambda z: expit(z / 50 - 1.5),
}


def fit(scores, labels=LABELS, **fields):
    return stackweights.fit(scores[FITTED], labels[FITTED], evaluate=False, prior=False, **fields)


def fresh_loss(scores, labels=LABELS, **fields):
    stored = Combiner.from_dict(fit(scores, labels, **fields).combiner.to_dict())
    return log_loss(labels[FRESH], stored.predict_proba(scores[FRESH]))


@pytest.mark.parametrize("method", ["auto", "equal", "greedy", "best_single", "product"])
@pytest.mark.parametrize("form", MARGINS)
def test_margins_need_not_be_centred(form, method):
    usual = fresh_loss(LOGITS, method=method)
    assert fresh_loss(MARGINS[form](LOGITS), method=method) == pytest.approx(usual, abs=0.01)


@pytest.mark.parametrize("moved", [[0], [0, 1]])
@pytest.mark.parametrize("form", PROBABILITIES)
def test_auto_takes_probabilities_that_are_far_off(form, moved):
    scores = expit(LOGITS)
    scores[:, moved] = PROBABILITIES[form](LOGITS[:, moved])
    assert fresh_loss(scores) == pytest.approx(fresh_loss(expit(LOGITS)), abs=0.02)


def test_each_class_may_have_its_own_level():
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=5_000)
    logits = 2 * (2 * np.eye(3)[labels, None] + rng.normal(size=(5_000, 2, 3)))
    usual = fresh_loss(softmax(logits, axis=2), labels)
    assert fresh_loss(logits + np.array([0, 30, -50]), labels) == pytest.approx(usual, abs=0.02)


@pytest.mark.parametrize("scores", [LOGITS, expit(LOGITS), RNG.normal(9, size=(5_000, 2))])
def test_ordinary_scores_and_noise_get_no_offsets(scores):
    assert "score_offsets" not in fit(scores).combiner.to_dict()


@pytest.mark.parametrize(("method", "warns"), [("type2", True), ("vote", True), ("auto", False)])
def test_methods_that_take_margins_as_given_say_when_those_are_off_centre(method, warns):
    def codes(scores):
        return {warning.code for warning in fit(scores, method=method).warnings}

    assert ("off_centre_margins" in codes(LOGITS - 40)) == warns
    assert "off_centre_margins" not in codes(LOGITS)
