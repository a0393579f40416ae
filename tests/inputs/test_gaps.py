"""`missing` and `abstain`, at the fit and on the day that a model is down."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import stackweights
from stackweights import Combiner, InputError
from stackweights.core.dataset import Scores
from stackweights.core.probabilities import softmax
from stackweights.formulas.filling import Filling
from support.registered import METHOD_NAMES
from support.simulated import simulate, with_gaps

SCORES, LABELS = simulate(600, 4, 3)
GAPPY = with_gaps(SCORES, 0.3)
NAMES = ["a", "b", "c", "d"]
VOTES = np.where(np.isnan(GAPPY[:, :, 0]), np.nan, SCORES.argmax(axis=2))


def fit(scores, labels=LABELS, **options):
    return stackweights.fit(scores, labels, **{"evaluate": False, **options})


def by_name(scores):
    return dict(zip(NAMES, np.swapaxes(scores, 0, 1), strict=True))


def test_a_gap_is_refused_with_the_field_that_allows_it():
    for scores, labels in ((GAPPY, LABELS), (SCORES, [None, *LABELS[1:]])):
        with pytest.raises(InputError, match="'missing'"):
            fit(scores, labels)


def test_every_spelling_of_a_gap_gives_the_same_fit():
    expected = fit(by_name(VOTES), missing="skip").combiner.predict_proba(by_name(VOTES))
    marked = np.nan_to_num(VOTES, nan=-1)
    as_text = np.where(marked < 0, "n/a", marked.astype(int).astype(str))
    nulls = np.where(marked < 0, None, marked.astype(int))
    for scores, options in [
        (nulls.tolist(), {"missing": "skip"}),
        (pd.DataFrame(by_name(VOTES)).astype("Int64"), {"missing": "skip"}),
        (marked, {"abstain": -1}),
        (by_name(marked.astype(int)), {"abstain": "-1"}),
        (pd.DataFrame(by_name(as_text)), {"abstain": "n/a"}),
    ]:
        combiner = Combiner.from_dict(fit(scores, **options).combiner.to_dict())
        np.testing.assert_allclose(combiner.predict_proba(scores), expected)


def test_one_mark_stands_for_a_row_of_class_scores():
    rows = [["-" if np.isnan(own[0]) else own.tolist() for own in row] for row in GAPPY]
    expected = fit(GAPPY, missing="skip").combiner.predict_proba(GAPPY)
    np.testing.assert_allclose(fit(rows, abstain="-").combiner.predict_proba(rows), expected)


@pytest.mark.parametrize("options", [{"abstain": 2}, {"abstain": -1, "missing": "error"}])
def test_an_abstention_cannot_be_a_class_or_an_error(options):
    with pytest.raises(InputError, match="'abstain'"):
        fit(SCORES, **options)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_row_that_no_model_scored_gets_the_base_rate(method):
    labels = np.where(np.arange(600) % 4 == 0, 2, LABELS)
    result = fit(GAPPY, labels, method=method, missing="skip", evaluate=method == "greedy")
    answer = result.combiner._answer({"scores": np.stack([SCORES[0], np.full((4, 3), np.nan)])})
    assert answer["fallback_rows"] == [1]
    assert answer["labels"][1] == 2
    np.testing.assert_allclose(answer["probabilities"][1], np.bincount(labels) / 600)
    coverage = [model["coverage"] for model in result.report["models"].values()]
    np.testing.assert_allclose(coverage, np.isfinite(VOTES).mean(axis=0))


@pytest.mark.parametrize(
    ("method", "pool"),
    [("equal", "nanmean"), ("median", "nanmedian"), ("max", "nanmax"), ("min", "nanmin")],
)
def test_a_fixed_rule_pools_the_models_that_are_present(method, pool):
    rows = GAPPY[np.isfinite(VOTES).any(axis=1)]
    pooled = getattr(np, pool)(rows, axis=1)
    found = fit(GAPPY, method=method, missing="skip").combiner.predict_proba(rows)
    np.testing.assert_allclose(found, pooled / pooled.sum(axis=1, keepdims=True))


def test_the_papers_take_a_gap_for_a_score_that_favours_no_class():
    rows = np.isfinite(VOTES).any(axis=1)
    method = {"name": "type2", "lambda": 0.01}
    neutral = fit(np.nan_to_num(GAPPY[rows], nan=1 / 3), LABELS[rows], method=method).combiner
    found = fit(GAPPY, method=method, missing="skip").combiner
    np.testing.assert_allclose(found.weights, neutral.weights, atol=1e-8)


def test_unlabelled_rows_change_nothing_for_a_method_that_needs_labels():
    labels = [None if row % 3 == 0 else int(label) for row, label in enumerate(LABELS)]
    kept = np.arange(600) % 3 > 0
    result = fit(SCORES, labels, method="greedy", missing="skip", evaluate=True)
    alone = fit(SCORES[kept], LABELS[kept], method="greedy")
    np.testing.assert_array_equal(result.combiner.weights, alone.combiner.weights)
    np.testing.assert_array_equal(result.held_out_predictions.rows, np.flatnonzero(kept))


def test_without_labels_the_report_says_what_cannot_be_known():
    result = stackweights.fit(VOTES, classes=[0, 1, 2], method="vote", missing="skip")
    assert result.report["held_out"] is None
    assert "without labels" in result.report["verdict"]["message"]
    assert all(model["score"] is None for model in result.report["models"].values())
    assert "without labels" in repr(result)
    with pytest.raises(InputError, match="'vote'"):
        stackweights.fit(VOTES, classes=[0, 1, 2], method="greedy", missing="skip")


def test_a_filling_is_the_conditional_mean_of_its_normal_model():
    rng = np.random.default_rng(0)
    means, loadings, noise = (
        np.outer(rng.normal(size=5), [1, -1]),
        rng.normal(size=(5, 3)),
        rng.uniform(0.2, 1, 5),
    )
    values, present = rng.normal(size=(30, 5, 1)) * [1, -1], rng.random((30, 5)) < 0.6
    filled = Filling(np.arange(5), means, loadings, noise, 0.01).fill(
        Scores(values, ("margin",) * 5, present)
    )
    covariance = loadings @ loadings.T + np.diag(noise)
    for row, seen in enumerate(present):
        known = np.linalg.solve(covariance[np.ix_(seen, seen)], values[row, seen] - means[seen])
        expected = np.where(seen[:, None], values[row], means + covariance[:, seen] @ known)
        np.testing.assert_allclose(filled.values[row], expected, atol=1e-12)


def independent(n_rows, seed):
    """Each model has evidence of its own, so no other can replace the first."""
    rng = np.random.default_rng(seed)
    labels, skill = rng.integers(2, size=n_rows), np.array([1.2, 0.6, 0.5, 0.4])
    logits = 2 * skill * (skill * (2 * labels[:, None] - 1) + rng.normal(size=(n_rows, 4)))
    return by_name(softmax(logits[:, :, None] * [0, 1])[:, :, 1]), labels


@pytest.mark.parametrize("method", ["auto", "greedy", "type1"])
def test_with_the_best_model_down_it_does_about_as_well_as_a_refit(method):
    (scores, labels), (new, truth) = independent(3_000, 0), independent(20_000, 1)
    result = stackweights.fit(scores, labels, method=method, metric="log_loss")
    del scores["a"], new["a"]
    with pytest.raises(InputError, match="'missing'"):
        result.combiner.predict_proba(new)
    down = log_loss(truth, Combiner.from_dict(result.to_dict()).predict_proba(new, missing="skip"))
    refit = fit(scores, labels, method=method, metric="log_loss").combiner
    assert down < 1.03 * log_loss(truth, refit.predict_proba(new))
    assert result.report["models"]["a"]["score_if_down"] == pytest.approx(down, rel=0.06)


def test_an_unused_model_stands_in_only_when_it_is_sent():
    combiner = fit(by_name(SCORES), method="best_single").combiner
    others = {name: part for name, part in by_name(SCORES).items() if name != "a"}
    assert combiner.required_models == ("a",)
    assert np.mean(combiner.predict(others, missing="skip") == LABELS) > 0.6
    answer = combiner._answer({"scores": {"a": GAPPY[:, 0]}, "missing": "skip"})
    assert answer["fallback_rows"] == np.flatnonzero(np.isnan(VOTES[:, 0])).tolist()
    complete = combiner.predict_proba(SCORES, missing="skip")
    np.testing.assert_array_equal(complete, combiner.predict_proba(SCORES))


def test_a_released_combiner_says_why_it_cannot_skip():
    document = fit(SCORES).combiner.to_dict()
    del document["gaps"]
    with pytest.raises(InputError, match="Fit it again"):
        Combiner.from_dict(document).predict(GAPPY, missing="skip")


@pytest.mark.parametrize("method", ["greedy", "best_single"])
def test_without_calibration_it_is_the_plain_weighted_mean(method):
    combiner = fit(SCORES, method={"name": method, "calibrate": False}).combiner
    np.testing.assert_allclose(combiner.predict_proba(SCORES), combiner.weights @ SCORES)


def test_nulls_alone_stand_for_rows_of_class_scores():
    combiner = fit(by_name(SCORES)).combiner
    others = {name: part[:1] for name, part in by_name(SCORES).items() if name != "a"}
    expected = combiner.predict_proba(others, missing="skip")
    np.testing.assert_array_equal(
        combiner.predict_proba(others | {"a": [None]}, missing="skip"), expected
    )
    assert combiner._answer({"scores": [[None] * 4], "missing": "skip"})["fallback_rows"] == [0]


def test_a_misspelled_model_is_not_taken_for_an_outage_in_silence():
    combiner = fit(by_name(SCORES)).combiner
    sent = {name.replace("a", "A"): part for name, part in by_name(SCORES).items()}
    with pytest.warns(UserWarning, match="'a' is taken to be down.*'A'"):
        combiner.predict(sent, missing="skip")


def test_nothing_but_gaps_is_refused():
    with pytest.raises(InputError, match="No model has a score"):
        fit(SCORES * np.nan, missing="skip")
