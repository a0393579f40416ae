import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackweights.core.errors import InputError
from stackweights.prior import Prior, Task, answer_soi
from stackweights.prior.history import History
from stackweights.prior.orderings import Comparison, TaskWeights, compare_all, rank
from stackweights.prior.orderings import triple_reliability as triple
from stackweights.prior.task_fields import parse_task
from support.corpus import codes, signed_reliability


def ask(*tasks, **fields):
    parsed = [parse_task({"name": f"t{i}", **task})[0] for i, task in enumerate(tasks)]
    return answer_soi(Prior(parsed), {"similarity": "uniform", **fields})


def test_an_example_worked_out():
    history = History(
        [
            Task("a wins", results={"a": 0.9, "b": 0.7, "c": 0.6}),
            Task("b wins", results={"a": 0.6, "b": 0.7, "c": 0.1}),
            Task("a tie", results={"a": 0.8, "b": 0.8}),
            Task("a wins, lower", results={"a": 3, "b": 9}, metric="loss", higher_is_better=False),
            Task("a wins, on paper", orderings=(("a", "b"), ("b", "c"))),
            Task("b failed", results={"a": 0.5, "c": 0.4}),
        ]
    )
    weights = TaskWeights(np.log([0.8, 0.4, 0.2, 0.1, 0.5, 0.9]))
    [found] = compare_all(history, weights, ["b", "a"])
    assert (found.better, found.worse, found.tasks, found.metric) == ("a", "b", 5, "accuracy")
    assert found.reliability == pytest.approx(
        (0.8 + 0.1 + 0.5 - 0.4) / (0.8 + 0.4 + 0.2 + 0.1 + 0.5)
    )
    assert found.margin == pytest.approx((0.8 * 0.2 - 0.4 * 0.1 + 0.2 * 0) / (0.8 + 0.4 + 0.2))
    assert found.effective_tasks == pytest.approx(2.0**2 / (0.64 + 0.16 + 0.04 + 0.01 + 0.25))
    assert triple(history, weights, "abc") == (pytest.approx((0.8 + 0.5) / (0.8 + 0.4 + 0.5)), 3)
    assert triple(history, weights, "bac") == (pytest.approx(0.4 / (0.8 + 0.4 + 0.5)), 3)
    assert triple(history, weights, "abd") == (None, 0)


def test_distant_tasks_do_not_underflow():
    results = [{"x": 1, "y": 0}, {"a": 1, "b": 0}, {"a": 0, "b": 1}]
    history = History([Task(str(i), results=one) for i, one in enumerate(results)])
    weights = TaskWeights(np.array([0, -5000 + np.log(3), -5000]))
    [found] = compare_all(history, weights, "ab")
    assert (found.reliability, found.margin) == pytest.approx(((3 - 1) / 4, (3 - 1) / 4))


@given(st.lists(st.dictionaries(st.sampled_from("abcd"), st.sampled_from([0, 0.5, 1])), min_size=1))
def test_reliability_is_the_formula(results):
    similarities = np.random.default_rng(0).uniform(0.01, 1, len(results))
    history = History([Task(str(i), results=one) for i, one in enumerate(results)])
    found = compare_all(history, TaskWeights(np.log(similarities)), "abcd")
    met = {pair for one in results for pair in itertools.combinations(sorted(one), 2)}
    assert len(found) == len(met)
    for one in found:
        both = [i for i, scores in enumerate(results) if {one.better, one.worse} <= scores.keys()]
        signs = [np.sign(results[i][one.better] - results[i][one.worse]) for i in both]
        assert one.reliability == pytest.approx(np.average(signs, weights=similarities[both]))


def comparisons(*pairs):
    return [Comparison(a, b, 1 - i / 100, None, None, 1, 1) for i, (a, b) in enumerate(pairs)]


def test_a_cycle_loses_its_least_reliable_ordering():
    assert rank(comparisons("bc", "ca", "ab")) == ["b", "c", "a"]


@given(st.permutations("abcdef"), st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_a_ranking_keeps_all_orderings_that_have_no_cycle(order, places):
    pairs = list(dict.fromkeys((order[i], order[j]) for i, j in places if i < j))
    ranking = rank(comparisons(*pairs))
    assert sorted(ranking) == sorted({name for pair in pairs for name in pair})
    assert all(ranking.index(a) < ranking.index(b) for a, b in pairs)


def test_an_even_record_is_ranked_but_gives_no_ordering():
    answer = ask({"results": {"a": 1, "b": 0}}, {"results": {"a": 0, "b": 1}})
    assert (answer["orderings"], answer["ranking"], answer["warnings"]) == ([], ["a", "b"], [])


def test_percentages_and_shares_give_one_margin():
    results = ({"a": 90, "b": 80}, {"a": 0.9, "b": 0.6})
    answer = ask(*({"metric": "Accuracy", "results": one} for one in results))
    assert answer["orderings"][0]["margin"] == pytest.approx(0.2)


def test_a_metric_chooses_the_results():
    losses = {"metric": "logloss", "results": {"a": 0.5, "b": 0.2}}
    tasks = [{"metric": "accuracy", "results": {"a": 0.9, "b": 0.8}, "other_metrics": [losses]}] * 2
    assert ask(*tasks)["ranking"] == ["a", "b"]
    [ordering] = ask(*tasks, metric="log_loss")["orderings"]
    assert (ordering["better"], ordering["margin"]) == ("b", pytest.approx(0.3))
    with pytest.raises(InputError, match="Did you mean 'log_loss'"):
        ask(*tasks, metric="log_los")


def test_given_orderings_join_the_results():
    task = {"results": {"a": 2, "b": 1}, "orderings": [{"better": "b", "worse": "c"}]}
    [ordering] = ask(task, algorithms=["a", "c"])["orderings"]
    assert (ordering["better"], ordering["reliability"], ordering["margin"]) == ("a", 1, None)


def test_own_names_and_variants():
    own = {"results": {"lgbm_v1": 0.6, "lgbm_v2": 0.9, "RF": 0.7, "HouseNet": 0.8}}
    general = {"results": {"lightgbm": 0.5, "catboost": 0.6}}
    names = ["lgbm_v1", "lgbm_v2", "LGBMClassifier", "ranger", "housenet_seed3", "catboost"]
    answer = ask(own, general, algorithms=names)
    assert answer["algorithms"]["housenet_seed3"] == "HouseNet"
    assert signed_reliability(answer, "lgbm_v2", "lgbm_v1") == 1
    assert signed_reliability(answer, "HouseNet", "random_forest") == 1
    # The variants' median stands for LightGBM, and LightGBM for a variant that never met CatBoost.
    assert signed_reliability(answer, "lightgbm", "random_forest") == 1
    assert signed_reliability(answer, "catboost", "lgbm_v2") == 1


def test_exclude_takes_tasks_and_families():
    won, lost = {"results": {"a": 1, "b": 0}}, {"results": {"a": 0, "b": 1}, "family": "f"}
    tasks = (won, won, lost, lost, lost)
    assert signed_reliability(ask(*tasks), "a", "b") == pytest.approx(-1 / 5)
    answer = ask(*tasks, exclude=["f", "t0", "nobody"])
    assert (signed_reliability(answer, "a", "b"), answer["orderings"][0]["tasks"]) == (1, 1)
    assert codes(answer) == ["unknown_task"]
    assert codes(ask(lost, exclude=["f"])) == ["no_history"]


def test_what_gets_no_ordering_gets_a_warning():
    task = {"results": {"knn": 1, "lda": 0}}
    answer = ask(task, algorithms=["knn", "lda", "xgbost", "catboost"])
    assert (answer["ranking"], codes(answer)) == (
        ["knn", "lda"],
        ["unknown_algorithm", "no_history"],
    )
    assert "Did you mean 'xgboost'" in answer["warnings"][0]["message"]
    assert codes(ask(task, algorithms=["knn", "KNeighborsClassifier"])) == ["one_algorithm"]
    assert codes(ask(algorithms=["knn", "lda"])) == ["empty_corpus"]
    assert codes(ask(task, similarity="mlpu")) == ["no_meta_features"]


def test_triples_that_are_asked_for():
    tasks = [
        {"results": dict(zip(order, (3, 2, 1), strict=True))} for order in ("abc", "abc", "cab")
    ]
    assert [one["order"] for one in ask(*tasks)["triples"]] == [["a", "b", "c"]]
    answer = ask(*tasks, triples=["c>a>b", ["a", "b", "c"], "b > a > c"])
    assert [one["reliability"] for one in answer["triples"]] == pytest.approx([1 / 3, 2 / 3, 0])
    for bad in ("a>b", "a>a>b", "a>b>c>a", 3):
        with pytest.raises(InputError, match="triples"):
            ask(*tasks, triples=[bad])
