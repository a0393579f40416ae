import warnings

import numpy as np
import pytest
from scipy.special import logit

import stackweights
from support.simulated import simulate

(OLD, LABELS), (NEW, _) = simulate(500, 2, 2), simulate(3_000, 2, 2, seed=1)
(OLD_3, LABELS_3), (NEW_3, _) = simulate(500, 2, 3), simulate(3_000, 2, 3, seed=1)


def served(at_fit, later, labels=LABELS, other=(OLD, NEW), n_rows=100):
    fitted = stackweights.fit(
        {"a": at_fit, "b": other[0][:, 1]}, labels, method="equal", evaluate=False
    )
    combiner = stackweights.Combiner.from_dict(fitted.to_dict())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        combiner.predict({"a": later[:n_rows], "b": other[1][:n_rows, 1]})
    return [str(one.message) for one in caught]


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        (logit, np.asarray, "fitted on margins"),
        (lambda p: 100 * p, np.asarray, "fitted on percentages"),
        (logit, lambda p: 600 + 40 * logit(p), "unit"),
        (logit, lambda p: logit(p) / 50, "unit"),
        (np.asarray, lambda p: np.full(len(p), 0.5), "stuck"),
        (lambda p: p**8, lambda p: 1 - p**8, "order"),
    ],
)
def test_a_gross_change_names_the_model_and_the_cause(before, after, cause):
    (message,) = served(before(OLD[:, 0, 1]), after(NEW[:, 0, 1]))
    assert message.startswith("Model 'a'")
    assert cause in message
    assert message.endswith("[score_shift]")


def test_probabilities_for_the_logits_of_several_classes():
    (message,) = served(np.log(OLD_3[:, 0]), NEW_3[:, 0], LABELS_3, (OLD_3, NEW_3), n_rows=10)
    assert "look like probabilities" in message


@pytest.mark.parametrize("n_rows", [1, 5, 30, 3_000])
@pytest.mark.parametrize("scale", [np.asarray, logit, lambda p: 100 * p])
def test_it_is_quiet_on_scores_of_the_same_kind(scale, n_rows):
    assert served(scale(OLD[:, 0, 1]), scale(NEW[:, 0, 1]), n_rows=n_rows) == []


def test_it_is_quiet_on_the_mean_of_fold_models():
    assert served(OLD[:, 0, 1].round(), (5 * NEW[:, 0, 1]).round() / 5, n_rows=3_000) == []


def test_the_service_answers_with_it(server):
    fitted = stackweights.fit(logit(OLD[:, :, 1]), LABELS, evaluate=False)
    body = {"combiner": fitted.combiner.to_dict(), "scores": NEW[:100, :, 1].tolist()}
    answer = server.client.post("/predict", json=body).json()
    assert {notice["code"] for notice in answer["warnings"]} == {"score_shift"}


def test_rates_that_strayed_below_zero_at_the_fit_may_keep_in_range_later():
    rng = np.random.default_rng(0)
    rates = rng.beta(2, 8, 2_000)
    scores = rates[:, None] + rng.normal(0, 0.05, (2_000, 3))
    assert (scores < 0).mean() > 0.01
    combiner = stackweights.fit(scores, rates, evaluate=False).combiner
    with warnings.catch_warnings(action="error"):
        assert combiner.predict(scores.clip(0, 1)).shape == (2_000,)
