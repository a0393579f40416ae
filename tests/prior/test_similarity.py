from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from stackweights.core.errors import InputError
from stackweights.prior import SIMILARITIES, Prior, Task, answer_soi
from stackweights.prior.history import History
from stackweights.prior.queries import answer_similarity
from stackweights.prior.similarity.forest import fit_forest
from stackweights.prior.similarity.lessons import pairs_by_domains, pairs_by_ranks
from stackweights.prior.similarity.mlpu import RIDGE, fit_mlpu
from stackweights.prior.similarity.model import SimilarityModel
from stackweights.prior.similarity.scaler import Scaler
from stackweights.prior.weighing import Selection, weigh
from support.corpus import codes, planted_tasks, signed_reliability


@pytest.fixture(scope="module")
def planted():
    return Prior.train(planted_tasks())


def planted_pairs(gamma, mu, count, seed):
    """Axes, and differences labelled by the model itself."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(len(gamma), len(gamma))))[0]
    gaps = rng.normal(size=(count, len(gamma)))
    similar = rng.uniform(size=count) < 1 / (1 + np.exp(gaps**2 @ gamma - mu))
    return axes, gaps[similar] @ axes.T, gaps[~similar] @ axes.T


@pytest.mark.parametrize(
    ("gamma", "mu"), [([1, 0, 0.3, 0], 1), ([0.4, 0.2, -0.2], -1), ([30, 0, 10], 20)]
)
def test_mlpu_agrees_with_cvxpy(gamma, mu):
    axes, positive, unlabelled = planted_pairs(np.array(gamma), mu, 300, seed=1)
    model = fit_mlpu(axes, positive, unlabelled)
    weights, offset = cp.Variable(len(gamma), nonneg=True), cp.Variable(nonneg=True)
    loss = cp.sum(cp.logistic((positive @ model.axes) ** 2 @ weights - offset))
    loss += cp.sum(cp.logistic(offset - (unlabelled @ model.axes) ** 2 @ weights))
    ridge = RIDGE / 2 * (cp.sum_squares(weights) + cp.square(offset))
    optimum = cp.Problem(cp.Minimize(loss / 300 + ridge)).solve(solver=cp.CLARABEL)
    assert model.training["status"] == "optimal"
    assert model.training["objective"] == pytest.approx(optimum, rel=1e-6)
    assert [*model.gamma, model.mu] == pytest.approx([*weights.value, offset.value], abs=5e-3)
    assert model.gamma.max() > 0.1


def test_mlpu_recovers_a_planted_metric():
    gamma = np.array([1.5, 0, 0.5, 0])
    model = fit_mlpu(*planted_pairs(gamma, 2, 20_000, seed=0))
    assert model.gamma == pytest.approx(gamma, abs=0.07)
    assert model.mu == pytest.approx(2, abs=0.1)
    expected = 1 / (1 + np.exp(model.gamma @ [1, 25, 4, 0] - model.mu))
    assert np.exp(model.log_similarities(np.array([[1], [5], [2], [0]]))) == pytest.approx(expected)


def test_positives_by_results_are_the_nearest_ranks_of_other_families():
    ranks, families = np.arange(40.0)[:, None], np.arange(40) // 2
    positive, unlabelled = pairs_by_ranks(ranks, families, np.random.default_rng(0))
    assert positive[:4].tolist() == [[0, 2], [0, 3], [0, 4], [0, 5]]
    assert (families[unlabelled[:, 0]] != families[unlabelled[:, 1]]).all()


def test_results_teach_what_domains_cannot():
    """The domains follow the size, but which algorithm wins follows the share of gaps."""
    tasks = [
        replace(task, results={"knn": task.meta["missing_share"], "lda": 0.5})
        for task in planted_tasks(120)
    ]
    prior = Prior.train(tasks)
    meta = {"n_samples": 150, "samples_per_feature": 8, "missing_share": 0.9, "binary_share": 0.5}
    taught, paper = (
        signed_reliability(answer_soi(prior, {"meta": meta, "similarity": name}), "knn", "lda")
        for name in ("mlpu", "mlpu_paper")
    )
    assert taught > 0.8 > 0.4 > paper
    assert prior.model.summary()["taught_by"] == "results"


def test_without_scores_mlpu_is_trained_as_in_the_paper():
    tasks = [replace(task, results={}, orderings=(("knn", "lda"),)) for task in planted_tasks()]
    prior = Prior.train(tasks)
    ours, paper = (prior.likeness({"n_samples": 150}, name) for name in ("mlpu", "mlpu_paper"))
    assert (ours.logs.tolist(), prior.model.summary()["taught_by"]) == (
        paper.logs.tolist(),
        "domains",
    )


def test_pairs_follow_families_and_real_domains():
    kinds = [("f", "other"), ("f", None), ("g", "text"), ("h", "Text"), ("i", "other")]
    kinds += [(f"s{i}", "synthetic") for i in range(8)]
    tasks = [Task(str(i), *kind) for i, kind in enumerate(kinds)]
    positive, unlabelled = pairs_by_domains(tasks, np.random.default_rng(0))
    assert positive.tolist() == [[0, 1], [2, 3]]
    assert np.bincount(unlabelled[:, 0]).tolist() == [6] * len(tasks)
    assert not any(set(pair) in ({0, 1}, {2, 3}) or pair[0] == pair[1] for pair in unlabelled)


def test_absent_values_get_their_conditional_mean():
    rng = np.random.default_rng(0)
    logs = rng.multivariate_normal([9, 4], [[1, 0.4], [0.4, 0.25]], size=4_000)
    scaler = Scaler.fit(
        [{"n_samples": a, "n_features": b, "n_classes": 2} for a, b in np.exp(logs)]
    )
    assert scaler.names == ("n_samples", "n_features")
    meta = {"n_samples": np.exp(11)}
    # Two standard deviations above the mean, at a correlation of 0.8.
    assert scaler.transform([meta])[0] == pytest.approx([2, 1.6], abs=0.06)
    assert scaler.uncertainty(meta) == pytest.approx([0, 0.6], abs=0.03)


def test_the_stored_forest_shares_leaves_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    vectors, new = rng.normal(size=(40, 3)), rng.normal(size=3)
    tasks = [
        Task(str(i), results={"a": v[0], "b": v[1]}, metric="m") for i, v in enumerate(vectors)
    ]
    forest = fit_forest(vectors, History(tasks), seed=3)
    wins = np.sign(vectors[:, 0] - vectors[:, 1])
    peer = ExtraTreesRegressor(100, min_samples_leaf=3, max_leaf_nodes=128, random_state=3)
    peer.fit(vectors, np.column_stack([wins, -wins]))
    expected = (peer.apply(vectors) == peer.apply([new])).mean(axis=1)
    leaves = forest.leaves(vectors)
    assert forest.similarities(new, np.zeros(3), leaves) == pytest.approx(expected)
    # With an absent value, it is the mean over that value's distribution.
    draws = new + np.outer(rng.normal(size=2_000), [0.5, 0, 0])
    sampled = (peer.apply(vectors)[:, None] == peer.apply(draws)).mean(axis=(1, 2))
    unsure = forest.similarities(new, np.array([0.5, 0, 0]), leaves)
    assert np.abs(unsure - sampled).max() < np.abs(expected - sampled).max() / 2


@pytest.mark.parametrize("similarity", ["mlpu", "mlpu_paper", "forest", "cosine"])
def test_each_similarity_finds_the_planted_rule(planted, similarity):
    for n_samples, sign in ((150, -1), (20_000, 1)):
        answer = answer_soi(planted, {"meta": {"n_samples": n_samples}, "similarity": similarity})
        assert sign * signed_reliability(answer, "knn", "lda") > 0.8
        assert all(int(one["task"][1:]) % 2 == (sign > 0) for one in answer["neighbours"])
    small, large = {"n_samples": 150}, {"n_samples": 20_000}
    near, far, back = (
        answer_similarity(planted, {"a": a, "b": b, "similarity": similarity})["score"]
        for a, b in ((small, {"n_samples": 170}), (small, large), (large, small))
    )
    assert 1 >= near > 0.4 > 0.2 > far == pytest.approx(back)


def test_a_model_survives_json(planted):
    again = Prior(planted.tasks, SimilarityModel.from_json(planted.model.to_json()))
    for similarity in SIMILARITIES:
        fields = {"meta": {"n_samples": 900, "binary_share": 0.2}, "similarity": similarity}
        ours, theirs = (answer_soi(prior, fields) for prior in (planted, again))
        assert ours == theirs


def test_without_a_family_is_as_if_it_had_never_been_there(planted):
    never = Prior.train(task for task in planted_tasks() if task.family not in {"t01", "t02"})
    assert planted.without(["t01", "t02"]).state == never.state != planted.state


def test_held_out_families_show_no_skill_on_noise():
    rng = np.random.default_rng(0)
    noise = [replace(t, results={"knn": rng.uniform(), "lda": 0.5}) for t in planted_tasks(80)]
    prior = Prior.train(noise)
    held_out = prior.without([task.family for task in noise[:40]])

    def accuracy(history, **more):
        fields = {"similarity": "forest", **more}
        answers = (answer_soi(history, {"meta": task.meta, **fields}) for task in noise[:40])
        wins = [task.results["knn"] > 0.5 for task in noise[:40]]
        return np.mean([answer["ranking"][0] == "knn" for answer in answers] == np.array(wins))

    assert accuracy(held_out) < 0.65 < accuracy(prior)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"domain": None}, "no_positive_pairs"),
        ({"domain": "all"}, "no_unlabelled_pairs"),
        ({"meta": {}}, "no_meta_features"),
        ({"meta": {"n_classes": 2}}, "no_meta_features"),
    ],
)
def test_uniform_stands_in_for_what_cannot_be_trained(change, code):
    prior = Prior.train(replace(task, **change) for task in planted_tasks(9))
    assert [warning.code for warning in prior.model.warnings] == [code]
    answer = answer_soi(prior, {"meta": {"n_samples": 100}})
    assert (answer["similarity"]["name"], codes(answer)) == ("uniform", ["similarity_unavailable"])
    assert signed_reliability(answer, "lda", "knn") == pytest.approx(1 / 9)


def test_a_reduced_copy_is_a_positive_pair():
    tasks = [replace(task, domain=None, meta_pca=task.meta) for task in planted_tasks(9)]
    assert Prior.train(tasks).model.mlpu.training["positive_pairs"] == 9


def test_vectors_of_another_version_are_not_compared(planted):
    old = Task("old", meta={"n_samples": 150}, meta_version=99, results={"knn": 1, "lda": 0})
    prior, fields = Prior([*planted.tasks, old], planted.model), {"meta": {"n_samples": 150}}
    answer = answer_soi(prior, fields)
    assert (answer["orderings"][0]["tasks"], codes(answer)) == (60, ["other_meta_version"])
    assert answer_soi(prior, {"similarity": "uniform"})["orderings"][0]["tasks"] == 61
    with pytest.raises(InputError, match="Compute the meta-features again"):
        answer_soi(prior, fields | {"meta_version": 99})


def test_a_task_without_meta_features_is_an_average_one(planted):
    prior = Prior([*planted.tasks, Task("z", results={"knn": 1, "lda": 0})], planted.model)
    weights = np.exp(weigh(prior, {"n_samples": 150}, "mlpu", Selection()).log_weights)
    assert weights[-1] == pytest.approx(weights[:-1].mean())


@pytest.mark.filterwarnings("error")
def test_huge_meta_features_give_finite_answers(planted):
    huge = {"n_samples": 1e299, "samples_per_feature": 1e299}
    stored = Task("huge", meta=huge, results={"knn": 1, "lda": 0})
    for prior in (planted, Prior.train([*planted.tasks, stored])):
        for similarity in SIMILARITIES[:-1]:
            [ordering] = answer_soi(prior, {"meta": huge, "similarity": similarity})["orderings"]
            assert 0 < ordering["reliability"] <= 1 <= ordering["effective_tasks"]
