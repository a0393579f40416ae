import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stackweights
from stackweights import Combiner
from stackweights.exports import export_combiner
from stackweights.metrics.classification.log_loss import log_losses
from support import runtimes
from support.simulated import simulate
from support.voters import Crowd

each_method = pytest.mark.parametrize("method", ["dawid_skene", "auto"])


def fit(votes, labels, n_labels=None, method="dawid_skene", **fields):
    known = [*labels[:n_labels].tolist(), *[None] * (len(labels) - len(labels[:n_labels]))]
    classes = list(range(votes.shape[2]))
    options = {"missing": "skip", "evaluate": False, "prior": False, **fields}
    return stackweights.fit(votes, known, method=method, classes=classes, **options).combiner


def error(probabilities, labels):
    return np.mean(probabilities.argmax(axis=1) != labels)


@each_method
@pytest.mark.parametrize("n_labels", [0, 5, 50, None])
def test_a_sparse_crowd_gets_most_of_the_way_from_the_majority_to_bayes_rule(method, n_labels):
    crowd = Crowd(100, 3, coverage=0.07)
    combiner, (new, truth) = fit(*crowd.draw(3_000), n_labels, method), crowd.draw(6_000)
    majority, ideal = error(np.nansum(new, axis=1), truth), error(crowd.ideal(new), truth)
    assert error(combiner.predict_proba(new), truth) < ideal + 0.5 * (majority - ideal)


def test_unlabelled_rows_help_auto():
    crowd = Crowd(60, 4, coverage=0.1)
    (votes, labels), (new, truth) = crowd.draw(3_000), crowd.draw(3_000)
    alone, helped = (fit(votes[:n], labels[:n], 60, "auto") for n in (60, None))
    losses = [log_losses(truth, one.predict_proba(new)).mean() for one in (alone, helped)]
    assert losses[1] < 0.95 * losses[0]


@each_method
def test_copies_of_a_voter_do_not_make_it_sure(method):
    crowd = Crowd(3, 2)
    votes, labels = crowd.draw(6_000)
    copies = np.repeat(votes, 8, axis=1)
    copies[crowd.rng.random(copies.shape[:2]) < 0.2] = np.nan
    found = fit(copies[:1_000], labels[:1_000], method=method).predict_proba(copies[1_000:])
    ideal = crowd.ideal(votes[1_000:])
    assert (
        log_losses(labels[1_000:], found).mean() < log_losses(labels[1_000:], ideal).mean() + 0.03
    )


@pytest.mark.parametrize("n_labels", [0, None])
def test_rules_for_a_rare_class_are_not_explained_away(n_labels):
    rng = np.random.default_rng(0)
    labels, names = 1 * (rng.random(2_000) < 0.15), np.arange(30) % 2
    fires = rng.random((2_000, 30)) < np.where(labels[:, None] == names, 0.08, 0.001)
    votes = np.where(fires[:, :, None], np.eye(2)[names], np.nan)
    predicted = fit(votes, labels, n_labels).predict(votes)
    assert predicted[fires.any(axis=1) & (labels == 1)].mean() > 0.9


@each_method
def test_a_voter_who_swaps_two_classes_is_read_backwards(method):
    crowd = Crowd(3, 3)
    crowd.tables[0] = 0.02 + 0.94 * np.eye(3)[[1, 0, 2]]
    combiner, (new, truth) = fit(*crowd.draw(600), method=method), crowd.draw(2_000)
    assert error(combiner.predict_proba(new), truth) < 0.06


@each_method
def test_many_classes_keep_the_document_small(method):
    crowd = Crowd(6, 200)
    combiner, (new, truth) = fit(*crowd.draw(1_000), method=method), crowd.draw(1_000)
    assert len(json.dumps(combiner.to_dict())) < 200_000
    assert error(combiner.predict_proba(new), truth) < error(new.sum(axis=1), truth)


def test_scores_count_as_votes_for_their_highest_class():
    scores, labels = simulate(300, 4, 3)
    votes = np.eye(3)[scores.argmax(axis=2)]
    expected = fit(votes, labels).predict_proba(votes)
    np.testing.assert_allclose(fit(scores, labels).predict_proba(scores), expected)


def test_auto_keeps_the_plain_kind_for_complete_votes():
    combiner = fit(*Crowd(6, 3).draw(300), method="auto", missing="error")
    assert "dawid_skene" in combiner.method["components"]
    assert combiner.to_dict()["kind"] == "blend"


@settings(max_examples=40)
@given(
    shape=st.tuples(st.integers(6, 60), st.integers(1, 8), st.sampled_from([2, 3, 6])),
    coverage=st.sampled_from([0.4, 1]),
    n_labels=st.sampled_from([0, 6, 12, None]),
    method=st.sampled_from(["dawid_skene", "auto"]),
    seed=st.integers(0, 1_000),
)
def test_any_small_crowd_gives_a_usable_combiner(shape, coverage, n_labels, method, seed):
    votes, labels = Crowd(*shape[1:], coverage, seed).draw(shape[0])
    labels[:2], votes[:2] = (0, 1), np.eye(shape[2])[:2, None]
    combiner = fit(votes, labels, n_labels, method, score_types="vote")
    loaded = Combiner.from_dict(json.loads(json.dumps(combiner.to_dict(), allow_nan=False)))
    np.testing.assert_allclose(loaded.predict_proba(votes), combiner.predict_proba(votes))
    np.testing.assert_allclose(loaded.predict_proba(votes).sum(axis=1), 1)


@each_method
@pytest.mark.parametrize("runtime", ["python", "onnx", "sql"])
def test_the_exports_count_votes_and_silence_as_the_library_does(method, runtime):
    votes, labels = Crowd(12, 3, coverage=0.25).draw(600)
    votes[labels == 0, :3] = np.nan
    combiner, new = fit(votes, labels, method=method), votes[:40]
    assert any("absence" in part and "votes" in part for part in combiner.to_dict()["components"])
    exported = export_combiner(combiner, runtime)
    if runtime == "sql":
        columns = runtimes.score_columns(combiner.to_dict(), new, combiner.models)
        _, found = runtimes.predictions(runtimes.query_sqlite(exported, columns))
    else:
        _, found = getattr(runtimes, f"run_{runtime}")(exported, new)
    np.testing.assert_allclose(found, combiner.predict_proba(new), rtol=0, atol=1e-9)
