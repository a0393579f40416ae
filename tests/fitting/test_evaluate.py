"""Saved combiners on fresh rows, in the library."""

import importlib
import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, log_loss

import stackweights
from stackweights import Combiner, InputError, evaluate
from stackweights.problems.choosing import problem_names
from support.comparisons import claims_between_equals
from support.simulated import simulate

MODELS = ("rf", "svm", "knn", "lr")
ALL_SCORES, ALL_LABELS = simulate(3_000, 4, 3, seed=0)


def rows(start, stop):
    return {m: ALL_SCORES[start:stop, j] for j, m in enumerate(MODELS)}, ALL_LABELS[start:stop]


FITTED, FRESH = rows(0, 1_000), rows(1_000, 3_000)


def alone(model):
    weights = [float(name == model) for name in MODELS]
    described = {"format": 1, "kind": "linear", "models": MODELS, "classes": [0, 1, 2]}
    return Combiner.from_dict(described | {"weights": weights})


def codes(evaluation):
    return [warning["code"] for warning in evaluation["warnings"]]


@pytest.fixture(scope="module")
def fitted():
    return stackweights.fit(*FITTED, method="greedy", evaluate=False)


def test_scores_are_scikit_learns_and_the_interval_contains_a_paired_t_interval(fitted):
    weights = np.random.default_rng(0).uniform(size=2_000)
    weighted = evaluate([alone("lr"), fitted], *FRESH, sample_weight=weights)
    losses = []
    for result, combiner in zip(weighted["results"], (alone("lr"), fitted.combiner), strict=True):
        labels, probabilities = combiner.predict_with_proba(FRESH[0])
        expected = {
            "log_loss": log_loss(FRESH[1], probabilities, sample_weight=weights),
            "accuracy": accuracy_score(FRESH[1], labels, sample_weight=weights),
        }
        assert {name: result["metrics"][name] for name in expected} == pytest.approx(expected)
        losses.append(-np.log(probabilities[np.arange(2_000), FRESH[1]]))
    first, second = evaluate([alone("lr"), fitted], *FRESH)["results"]
    low, high = stats.ttest_rel(*losses).confidence_interval()
    assert first["gain"] is None
    assert second["gain"]["estimate"] == pytest.approx((low + high) / 2)
    assert 1 <= np.ptp(second["gain"]["interval"]) / (high - low) <= 1.3


def test_the_verdict_names_the_best_challenger(fitted):
    weak, good = alone("lr"), fitted.combiner
    for combiners, code in (
        ([good], "scored"),
        ([good, weak], "worse"),
        ([good, good], "no_difference_shown"),
        ([good, weak, good], "no_difference_shown"),
        ([weak, alone("knn"), good, weak], "better"),
    ):
        verdict = evaluate(combiners, *FRESH)["verdict"]
        assert verdict["code"] == code
    assert verdict["message"].startswith("'combiners[2]' beats 'combiners[0]'")


@pytest.mark.parametrize(
    ("challengers", "metric", "special"),
    [(1, "log_loss", {}), (8, "brier", {}), (1, "mae", {"degrees": 3})],
)
def test_a_gain_is_rarely_claimed_between_equals_and_found_if_real(challengers, metric, special):
    assert claims_between_equals(100, 200, challengers, metric, **special) <= 5
    assert claims_between_equals(5, 200, challengers, metric, lead=1.5, **special) == 5


def test_rows_of_one_group_count_as_one(fitted):
    def width(**given):
        scores = {name: np.repeat(part[:100], 20, axis=0) for name, part in FRESH[0].items()}
        found = evaluate([alone("lr"), fitted], scores, np.repeat(FRESH[1][:100], 20), **given)
        return np.ptp(found["results"][1]["gain"]["interval"])

    for field in ("groups", "time"):
        assert width(**{field: np.arange(2_000) // 20}) > 3 * width()


def test_a_model_that_has_got_worse_is_named(fitted):
    healthy = evaluate([fitted], *FRESH)
    assert codes(healthy) == []
    for name, model in healthy["models"].items():
        assert model["score"] == pytest.approx(log_loss(FRESH[1], FRESH[0][name]))
        assert model["score_at_fit"] == pytest.approx(log_loss(FITTED[1], FITTED[0][name]))
    assert tuple(healthy["models"]) == MODELS
    stale = np.concatenate([FRESH[0]["svm"][:1_600], FITTED[0]["svm"][:400]])
    broken = evaluate([fitted], FRESH[0] | {"svm": stale}, FRESH[1])
    assert [name for name, model in broken["models"].items() if model["worse"]] == ["svm"]
    assert codes(broken) == ["model_drift"]


def test_the_metric_is_that_of_the_first_fit_unless_another_is_asked():
    metric = {"name": "recall_at_fpr", "fpr": 0.2}
    result = stackweights.fit(*FITTED, method="equal", metric=metric, evaluate=False)
    document = json.loads(json.dumps(result.to_dict()))
    found = evaluate([document], *FRESH)
    assert found == evaluate([result], *FRESH, metric=metric)
    assert found["models"]["rf"]["score_at_fit"] == result.report["models"]["rf"]["score"]
    assert evaluate([document], *FRESH, metric="log_loss")["models"]["rf"]["score_at_fit"]
    other = evaluate([document], *FRESH, metric=metric | {"fpr": 0.1})
    assert other["models"]["rf"]["score_at_fit"] is None


def test_rows_of_the_fit_get_a_warning_that_names_the_combiner(fitted, tmp_path):
    fitted.save(tmp_path / "new.json")
    (warning,) = evaluate([alone("lr"), tmp_path / "new.json"], *rows(800, 2_000))["warnings"]
    assert warning["code"] == "rows_seen_in_fit"
    assert str(tmp_path)[:40] in warning["message"]


def test_combiners_may_have_different_models_and_unused_ones_may_be_anything():
    scores, labels = FITTED
    few = stackweights.fit({"new": scores["rf"]}, labels, method="equal", evaluate=False)
    sent = {"new": FRESH[0]["rf"], "lr": FRESH[0]["lr"], "knn": None, "svm": ["?"]}
    found = evaluate([alone("lr"), few], sent, FRESH[1])
    assert set(found["models"]) == {"lr", "new"}
    with pytest.raises(InputError, match="by model name"):
        evaluate([alone("lr"), few], ALL_SCORES, ALL_LABELS)


def test_gaps_are_read_as_at_prediction_and_unlabelled_rows_are_left_out(fitted):
    scores, labels = FRESH[0] | {"rf": None}, FRESH[1].astype(object)
    scores["svm"] = np.where(np.arange(2_000)[:, None] % 3, scores["svm"], np.nan)
    labels[:500] = None
    found = evaluate([fitted], scores, labels, missing="skip")
    probabilities = fitted.combiner.predict_proba(scores, missing="skip")[500:]
    expected = log_loss(FRESH[1][500:], probabilities)
    assert (found["rows"], set(found["models"])) == (1_500, {"svm", "knn", "lr"})
    assert found["results"][0]["metrics"]["log_loss"] == pytest.approx(expected)
    scored = np.flatnonzero(np.arange(2_000) % 3)
    scored = scored[scored >= 500]
    own = log_loss(FRESH[1][scored], scores["svm"][scored])
    assert found["models"]["svm"]["score"] == pytest.approx(own)
    with pytest.raises(InputError, match="missing"):
        evaluate([fitted], scores, FRESH[1])


def test_rows_of_one_class_are_scored_where_that_has_a_meaning(fitted):
    rows_of_class = np.flatnonzero(ALL_LABELS == 1)[-50:]
    given = [fitted, alone("lr")], ALL_SCORES[rows_of_class], ALL_LABELS[rows_of_class]
    metrics = evaluate(*given)["results"][0]["metrics"]
    assert "log_loss" in metrics
    assert "roc_auc" not in metrics
    with pytest.raises(InputError, match="metric"):
        evaluate(*given, metric="roc_auc")


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"combiners": []}, "combiners"),
        ({"combiners": ["churn@3"]}, "combiners"),
        ({"combiners": [alone("rf")] * 51}, "combiners"),
        ({"combiners": [alone("rf"), alone("rf").to_dict() | {"classes": [2, 1, 0]}]}, "combiners"),
        ({"labels": FRESH[1][1:]}, "labels"),
        ({"labels": FRESH[1] + 1}, "labels"),
        ({"scores": {"svm": FRESH[0]["svm"]}}, "scores"),
        ({"metric": "logg_loss"}, "metric"),
        ({"groups": [1, 2]}, "groups"),
    ],
)
def test_bad_input_is_refused_by_its_field(change, field):
    given = {"combiners": [alone("rf")], "scores": FRESH[0], "labels": FRESH[1]} | change
    with pytest.raises(InputError) as raised:
        evaluate(**given)
    assert raised.value.field == field


@pytest.mark.parametrize("problem", problem_names())
def test_every_problem_is_evaluated(problem):
    example = importlib.import_module(f"support.problems.{problem}").example(300, 0)
    example["problem"] = problem
    results = [
        stackweights.fit(**example, method=method, evaluate=False)
        for method in ("equal", "best_single")
    ]
    found = evaluate(results, example["scores"], example["labels"])
    json.dumps(found, allow_nan=False)
    first, second = (result["metrics"][found["metric"]] for result in found["results"])
    gain = second - first if found["higher_is_better"] else first - second
    assert found["results"][1]["gain"]["estimate"] == pytest.approx(gain)
    assert codes(found) == ["rows_seen_in_fit"] * 2
    for name, model in results[0].report["models"].items():
        assert found["models"][name]["score"] == pytest.approx(model["score"])
        assert found["models"][name]["score_at_fit"] == model["score"]
    scores, labels = np.array(example["scores"], dtype=float), list(example["labels"])
    scores[::2, 0] = scores[:, 1] = scores[-1] = np.nan
    labels[0] = None if np.ndim(labels[0]) == 0 else [None] * len(labels[0])
    with_gaps = evaluate(results, scores, labels, missing="skip")
    json.dumps(with_gaps, allow_nan=False)
    assert (with_gaps["rows"], len(with_gaps["models"])) == (299, len(found["models"]) - 1)


@pytest.mark.parametrize("problem", problem_names())
def test_a_model_with_gaps_has_the_same_score_on_the_same_rows(problem):
    example = importlib.import_module(f"support.problems.{problem}").example(300, 0)
    example["scores"] = scores = np.array(example["scores"], dtype=float)
    scores[::2, 0] = scores[1:, 1] = np.nan
    example |= {"problem": problem, "method": "equal", "evaluate": False, "missing": "skip"}
    models = evaluate([stackweights.fit(**example)], scores, example["labels"])["models"].values()
    assert [one["score"] for one in models] == pytest.approx([m["score_at_fit"] for m in models])
