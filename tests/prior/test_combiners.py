"""The prior over combiners."""

import numpy as np
import pytest

from stackweights import Combiner, fit
from stackweights.prior.combiners.evidence import gather_evidence
from stackweights.prior.combiners.network import propose, shipped_network
from support.simulated import simulate


def proposal(scores, labels):
    n_rows, n_models, _ = scores.shape
    given = np.ones((n_rows, n_models), bool), labels, np.ones(n_rows), np.zeros(n_models)
    features, kinship, offsets = gather_evidence(scores, *given)
    found = propose(shipped_network(), features, kinship, np.ones(n_models))
    return found, found.offset_shares @ offsets


def test_the_order_of_models_classes_and_rows_does_not_matter():
    scores, labels = simulate(30, 5, 3)
    models, classes = np.array([3, 0, 4, 1, 2]), np.array([2, 0, 1])
    plain, offsets = proposal(scores, labels)
    moved, their_offsets = proposal(
        scores[::-1, models][:, :, classes], classes.argsort()[labels[::-1]]
    )
    for name in ("weights", "exponents", "log_weights"):
        np.testing.assert_allclose(getattr(moved, name), getattr(plain, name)[models], rtol=1e-6)
    np.testing.assert_allclose(their_offsets, offsets[classes], atol=1e-8)


def test_it_softens_an_overconfident_model_and_passes_over_noise():
    scores, labels = simulate(80, 3, 3)
    sharp = scores[:, :1] ** 6 / (scores[:, :1] ** 6).sum(axis=2, keepdims=True)
    noise = np.random.default_rng(0).permutation(scores[:, :1])
    found, _ = proposal(np.concatenate([scores, sharp, noise], axis=1), labels)
    assert found.exponents[3] < found.exponents[0]
    assert found.weights[4] < found.weights[0] / 3


def test_on_twenty_rows_it_beats_a_fit_without_history():
    new, truth = simulate(1_000, 6, 3, seed=99)

    def loss(seed, prior):
        combiner = fit(*simulate(20, 6, 3, seed), prior=prior, evaluate=False).combiner
        return -np.log(combiner.predict_proba(new)[np.arange(1_000), truth]).mean()

    assert np.mean([loss(seed, True) / loss(seed, False) for seed in range(12)]) < 0.99


def numbers(n_rows, seed):
    rng = np.random.default_rng(seed)
    labels = rng.normal(size=n_rows)
    noise = rng.normal(size=(n_rows, 1)) / 2 + rng.normal(size=(n_rows, 4)) * [0.3, 0.4, 0.6, 1]
    return labels[:, None] + noise, labels


@pytest.mark.parametrize(("example", "kind"), [(simulate, "blend"), (numbers, "guarded_pool")])
def test_it_gives_an_ordinary_combiner_and_yields_as_rows_grow(example, kind):
    def fitted(n_rows, **fields):
        return fit(*example(n_rows, seed=1), evaluate=False, **fields).combiner

    few, more, many = fitted(20), fitted(180), fitted(200)
    assert (few.kind, Combiner.from_dict(few.to_dict())) == (kind, few)
    assert few.method["prior_share"] > 0.25 > more.method["prior_share"] > 0
    assert many == fitted(200, prior=False)
    assert "prior_share" not in fitted(20, prior=False).method


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(2, 1, 2), (4, 2, 2), (9, 40, 3), (12, 2, 30)])
@pytest.mark.parametrize("form", ["plain", "votes", "perfect", "gaps"])
def test_odd_small_fits_give_probabilities(shape, form):
    scores, labels = simulate(*shape)
    if form in ("votes", "perfect"):
        scores = np.eye(shape[2])[
            scores.argmax(axis=2) if form == "votes" else np.tile(labels, (shape[1], 1)).T
        ]
    if form == "gaps":
        scores[0, 1:] = np.nan
    fields = {"classes": list(range(shape[2])), "missing": "skip", "layout": "sample_model_class"}
    combiner = fit(scores, labels, evaluate=False, **fields).combiner
    found = Combiner.from_dict(combiner.to_dict()).predict_proba(scores, layout=fields["layout"])
    np.testing.assert_allclose(found.sum(axis=1), 1)


def equal_regressors(n_rows):
    rng = np.random.default_rng(0)
    labels, errors = rng.normal(0, 3, n_rows // 2), rng.normal(size=(n_rows // 2, 3))
    # Each row comes again with the first two models' errors swapped.
    errors = np.vstack([errors, errors[:, [1, 0, 2]]])
    return np.tile(labels, 2)[:, None] + errors, np.tile(labels, 2)


def test_of_two_equal_regressors_the_one_with_the_better_past_weighs_more():
    models = ["extra_trees", "decision_tree", "ridge"]
    found = fit(*equal_regressors(20), models=models, evaluate=False).report
    assert found["importance"]["extra_trees"] > 1.5 * found["importance"]["decision_tree"]
    assert found["prior"]["neighbours"]
    plain = fit(*equal_regressors(20), models=models, prior=False, evaluate=False).report
    assert plain["importance"]["extra_trees"] == pytest.approx(plain["importance"]["decision_tree"])


def test_orderings_of_regressors_count_less_as_rows_grow():
    def lead(n_rows):
        orderings = [{"better": "model_1", "worse": "model_0"}]
        found = fit(*equal_regressors(n_rows), orderings=orderings, evaluate=False)
        return found.report["importance"]["model_1"] - found.report["importance"]["model_0"]

    assert lead(20) > 0.02
    assert abs(lead(2_000)) < 0.002


@pytest.mark.filterwarnings("error")
def test_it_stands_aside_on_a_fold_that_has_no_score():
    scores, labels = simulate(30, 2, 2)
    scores[1:] = np.nan
    held_out = fit(scores, labels, missing="skip").report["held_out"]
    assert np.isfinite(held_out["combiner"]["log_loss"])
