import numpy as np
import pytest

import stackweights


def pool(n_rows=600):
    """Three models with independent evidence, a near copy of the best, and six of noise."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=n_rows)
    logits = {f"noise_{j}": rng.normal(size=n_rows) for j in range(6)}
    for name, skill in {"third": 1.0, "best": 2.0, "second": 1.4}.items():
        logits[name] = skill * (skill * (labels - 0.5) + rng.normal(size=n_rows))
    logits["echo"] = logits["best"] + 0.8 * rng.normal(size=n_rows)
    return {name: 1 / (1 + np.exp(-values)) for name, values in logits.items()}, labels


SCORES, LABELS = pool()
COSTS = dict.fromkeys(SCORES, 1) | {"best": 10}


@pytest.mark.parametrize("method", ["auto", "type2", "lpboost", "greedy", "weighted_vote"])
def test_max_models_picks_complementary_models_and_refits_on_them(method):
    result = stackweights.fit(SCORES, LABELS, method=method, max_models=2, evaluate=False)
    assert result.combiner.required_models == ("best", "second")
    assert result.report["models"]["echo"]["unused"]["reason"] == "over_budget"
    kept = {name: SCORES[name] for name in ("best", "second")}
    alone = stackweights.fit(kept, LABELS, method=method, evaluate=False).combiner
    np.testing.assert_allclose(result.combiner.predict_proba(kept), alone.predict_proba(kept))


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"max_cost": 3}, {"echo", "second", "third"}),
        ({"max_cost": 9, "max_models": 1}, {"echo"}),
        ({"max_models": 1, "metric": "roc_auc"}, {"best"}),
    ],
)
def test_costs_bound_the_choice(limits, expected):
    result = stackweights.fit(SCORES, LABELS, costs=COSTS, evaluate=False, **limits)
    assert set(result.combiner.required_models) == expected


def test_the_curve_shows_that_three_models_are_enough():
    report = stackweights.fit(SCORES, LABELS).report
    scores = {len(point["models"]): point["score"] for point in report["model_curve"]}
    assert report["model_curve"][2]["models"] == ["best", "second", "third"]
    assert scores[1] > scores[2] + 0.02 > scores[3] + 0.03
    assert scores[10] == pytest.approx(scores[3], abs=0.015)


def test_with_a_budget_the_curve_passes_through_the_combiner():
    report = stackweights.fit(SCORES, LABELS, method="greedy", max_models=2).report
    assert report["model_curve"][1]["score"] == pytest.approx(
        report["held_out"]["combiner"]["log_loss"]
    )


def test_what_is_lost_without_a_model_is_close_to_a_refit():
    def held_out(scores):
        return stackweights.fit(scores, LABELS).report

    report = held_out(SCORES)
    for name in ("best", "second", "noise_0"):
        without = held_out({other: s for other, s in SCORES.items() if other != name})
        lost = (
            without["held_out"]["combiner"]["log_loss"] - report["held_out"]["combiner"]["log_loss"]
        )
        assert report["models"][name]["loss_without"] == pytest.approx(lost, abs=0.012)
    assert report["models"]["second"]["loss_without"] > 0.04


def test_the_best_single_model_is_one_that_the_budget_allows():
    assert stackweights.fit(SCORES, LABELS, costs=COSTS, max_cost=2).report["best_model"] == "echo"


def test_a_budget_that_allows_every_model_works_with_a_custom_tying():
    tying = {"A": {"shape": [8, 2], "rows": [0, 5, 2, 7], "cols": [0, 0, 1, 1], "values": [1] * 4}}
    method = {"name": "linear", "tying": tying, "lambda": 0.01}
    scores = {name: SCORES[name] for name in ("best", "second")}
    assert (
        len(stackweights.fit(scores, LABELS, method=method, max_models=2).report["model_curve"])
        == 2
    )
