from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from stackweights import soi
from stackweights.core.errors import InputError
from stackweights.prior import Prior, Task, answer_soi, observing, shipped_prior
from stackweights.prior.history import History
from stackweights.prior.weighing import Selection, weigh
from support.corpus import codes, signed_reliability

SIZES = {"n_samples": 1000, "n_features": 24, "n_classes": 2}
LINEAR_WINS = {"lr": 0.86, "rf": 0.8, "knn": 0.74}
TREES_WIN = {"lr": 0.7, "rf": 0.9, "knn": 0.8}


@pytest.fixture(scope="module")
def two_camps():
    """`a2` follows `a1` and `b2` follows `b1`; which camp wins is a coin toss."""
    rng = np.random.default_rng(0)
    tasks = []
    for i in range(200):
        a, b = rng.normal(size=2)
        scores = np.array([a, a, b, b]) + 0.2 * rng.normal(size=4)
        results = dict(zip(("a1", "a2", "b1", "b2"), scores.tolist(), strict=True))
        tasks.append(Task(str(i), results=results, metric="score"))
    return Prior(tasks)


@pytest.mark.parametrize(("winner", "loser"), ["ab", "ba"])
def test_observed_scores_tell_of_the_untried(two_camps, winner, loser):
    observed = {f"{winner}1": 1.0, f"{loser}1": -1.0}
    answer = answer_soi(two_camps, {"observed": observed, "metric": "score"})
    assert signed_reliability(answer, f"{winner}2", f"{loser}2") > 0.9
    assert answer["try_next"] == [f"{winner}2", f"{loser}2"] == list(answer["chances"])
    assert list(answer["chances"].values()) == pytest.approx([0.5, 0], abs=0.12)


def test_the_tilt_is_a_least_squares_fit(two_camps, monkeypatch):
    monkeypatch.setattr(observing, "_LEAD_RIDGE", 1e-7)
    monkeypatch.setattr(observing, "_RIDGE_TASKS", 0)
    history = two_camps.history("score")
    weighing = weigh(two_camps, {}, "uniform", Selection())
    weights = observing.Observer(history, weighing, "score", ["a1", "b1"]).weights(
        {"a1": 1, "b1": 0}
    )
    a1, a2, b1, b2 = history.table(["a1", "a2", "b1", "b2"])
    usual = np.median(np.abs(a1 - b1))
    peer = LinearRegression().fit(np.tanh((a1 - b1) / usual)[:, None], a2 > b2)
    expected = peer.predict([[np.tanh(1 / usual)]])[0]
    assert weights.mean(1.0 * (a2 > b2), np.ones(200, bool)) == pytest.approx(expected, abs=1e-4)


def test_the_shipped_corpus_advises_by_what_has_won_so_far():
    linear, trees = (soi(SIZES, observed=one) for one in (LINEAR_WINS, TREES_WIN))
    assert (
        signed_reliability(linear, "lda", "xgboost")
        > 0
        > signed_reliability(trees, "lda", "xgboost")
    )
    assert trees["try_next"][0] in {"catboost", "xgboost", "lightgbm", "extra_trees"}
    assert len(trees["try_next"]) == len(trees["ranking"]) - 3


def test_what_was_observed_is_never_contradicted():
    observed = {"nb": 0.9, "house_net": 0.8, "tabpfn": 0.75, "catboost": 0.7, "cat_v2": 0.6}
    answer = soi(SIZES, observed=observed | {"svm": None})
    order = ["naive_bayes", "house_net", "tabpfn", "catboost"]
    assert [name for name in answer["ranking"] if name not in answer["try_next"]] == order
    [ordering] = [
        o for o in answer["orderings"] if (o["better"], o["worse"]) == (order[0], order[3])
    ]
    assert (ordering["reliability"], ordering["margin"]) == (1, pytest.approx(0.2))
    assert "svm_rbf" in answer["try_next"]


def test_a_better_score_from_an_unknown_algorithm_raises_the_bar():
    plain, higher = (soi(observed=TREES_WIN | more)["chances"] for more in ({}, {"mine": 0.96}))
    assert higher["catboost"] < plain["catboost"] / 2


def test_percentages_and_the_unit_of_a_target_change_nothing():
    in_percent = {name: 100 * score for name, score in TREES_WIN.items()}
    assert soi(observed=in_percent)["chances"] == pytest.approx(soi(observed=TREES_WIN)["chances"])
    small, large = (
        soi(observed={"rf": unit, "ridge": 2 * unit}, metric="rmse") for unit in (1, 900)
    )
    assert small["chances"] == pytest.approx(large["chances"])
    assert signed_reliability(small, "lightgbm", "lasso") > 0.8
    margins = [signed["margin"] for signed in large["orderings"] if signed["better"] == "lightgbm"]
    assert max(margins) == pytest.approx(1000, rel=0.5)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"observed": {"rf": 250}}, "no score in 'accuracy'"),
        ({"observed": {"rf": -0.4}, "metric": "log_loss"}, "Drop the sign"),
        ({"observed": {"rf": 0.4}, "metric": "auk"}, "No classification task"),
        ({"observed": [0.4, 0.5]}, "Give an object"),
    ],
)
def test_bad_observations_are_refused(fields, said):
    with pytest.raises(InputError, match=said):
        soi(**fields)


def test_each_problem_has_its_own_tasks():
    def tasks(**fields):
        return soi(algorithms=["rf", "knn"], **fields)["orderings"][0]["tasks"]

    assert (tasks(), tasks(metric="auc"), tasks(metric="r2")) == (162, 81, 40)
    assert tasks(problem="regression") == tasks(meta={"linear_r2": 0.5}) == 40
    stored_earlier = Task(
        "mine", results={"rf": 1, "knn": 2}, metric="rmse", higher_is_better=False
    )
    prior = Prior([stored_earlier])
    for fields in ({}, {"metric": "rmse"}):
        assert answer_soi(prior, fields)["ranking"] == ["random_forest", "knn"]


def test_a_domain_or_a_family_keeps_to_its_tasks():
    assert soi(SIZES, domain="image")["orderings"][0]["tasks"] == 19
    assert {one["task"][:5] for one in soi(SIZES, family="mfeat")["neighbours"]} == {"mfeat"}
    [_, warning] = soi(SIZES, domain="imag")["warnings"]
    assert (warning["code"], warning["message"][-22:]) == (
        "outside_corpus",
        " Did you mean 'image'?",
    )


def test_a_task_unlike_any_is_warned_of_until_one_like_it_is_stored():
    huge, shipped = SIZES | {"n_samples": 50_000_000}, shipped_prior()
    assert codes(soi(SIZES)) == []
    [warning] = soi(huge)["warnings"]
    assert (warning["code"], "n_samples" in warning["message"]) == ("outside_corpus", True)
    like_it = Task("big", meta=huge, results={"rf": 1, "knn": 0})
    assert codes(answer_soi(Prior([*shipped.tasks, like_it], shipped.model), {"meta": huge})) == []


def test_learned_fits_count_on_request_and_a_family_as_one_task():
    fit = Task("f@1", "f", results={"a": 0, "b": 1, "model_0": 2}, learned=True)
    fits = [replace(fit, name=f"f@{version}") for version in range(9)]
    prior = Prior(Task(str(i), results={"a": 1, "b": 0}) for i in range(3))

    def ask(**fields):
        return answer_soi(prior, fields, lambda family: fits)

    assert signed_reliability(ask(), "a", "b") == 1
    assert signed_reliability(ask(learned=True), "a", "b") == pytest.approx((3 - 1) / 4)
    assert (ask(learned=True)["ranking"], ask(family="f")["ranking"]) == (
        ["a", "b"],
        ["model_0", "b", "a"],
    )


def test_a_history_grown_from_an_earlier_one_is_the_same():
    tasks = [*shipped_prior().tasks[:9], Task("z", orderings=(("knn", "lda"),))]
    whole, grown = History(tasks), History(tasks[4:], earlier=History(tasks[:4]))
    assert whole.counts == grown.counts
    assert (
        whole.meetings("knn", "lda").signs.tolist() == grown.meetings("knn", "lda").signs.tolist()
    )
