"""What holds for every method in every problem's table."""

import json
from functools import cache

import numpy as np
import pytest

import stackweights
from stackweights.metrics.choosing import read_metric
from stackweights.problems.choosing import problem_named
from support.problems import MODELS, PROBLEMS, example

PAIRS = [(problem, method) for problem in PROBLEMS for method in problem_named(problem).methods]
each_method = pytest.mark.parametrize(("problem", "method"), PAIRS)


@cache
def fitted(problem, method):
    return stackweights.fit(**example(problem, 200), method=method)


def values(combiner, scores):
    return combiner.predict_proba(scores) if combiner.classes else combiner.predict(scores)


@each_method
def test_it_beats_the_base_rate_on_held_out_rows(problem, method):
    report, declared = fitted(problem, method).report, problem_named(problem)
    # An uncalibrated vote has a huge log loss, so one of the headline metrics will do.
    ours, blind = report["held_out"]["combiner"], report["held_out"]["base_rate"]
    metrics = [read_metric(name, declared.metric_problems) for name in declared.headline_metrics]
    wins = [one.as_loss(ours[one.name]) < one.as_loss(blind[one.name]) for one in metrics]
    assert any(wins) if method == "vote" else all(wins)
    assert sum(report["importance"].values()) == pytest.approx(1)


@each_method
def test_its_answer_is_json_that_predicts_the_same(problem, method):
    result, new = fitted(problem, method), example(problem, 50, seed=1)["scores"]
    loaded = stackweights.FitResult.from_dict(
        json.loads(json.dumps(result.to_dict(), allow_nan=False))
    )
    assert loaded.combiner == result.combiner
    np.testing.assert_array_equal(values(loaded.combiner, new), values(result.combiner, new))


@each_method
def test_one_row_gets_what_it_gets_in_a_batch_from_the_required_models(problem, method):
    combiner, new = fitted(problem, method).combiner, example(problem, 50, seed=1)["scores"]
    alone = {name: new[7:8, MODELS.index(name)] for name in combiner.required_models}
    np.testing.assert_allclose(values(combiner, alone)[0], values(combiner, new)[7], rtol=1e-10)


@each_method
def test_it_repeats_itself_and_ignores_rows_of_no_weight(problem, method):
    fields, extra = example(problem, 200), example(problem, 30, seed=2)
    padded = fields | {
        "scores": np.concatenate([fields["scores"], extra["scores"]]),
        "labels": np.concatenate([fields["labels"], extra["labels"][::-1]]),
        "sample_weight": np.arange(230) < 200,
    }
    again = stackweights.fit(**padded, method=method, evaluate=False).combiner
    expected = values(fitted(problem, method).combiner, extra["scores"])
    np.testing.assert_allclose(values(again, extra["scores"]), expected, rtol=1e-9)


@each_method
def test_it_keeps_to_a_budget_or_says_that_it_cannot(problem, method):
    options = {"method": method, "max_models": 2, "evaluate": False}
    if problem_named(problem).methods[method].is_fixed:
        with pytest.raises(stackweights.InputError, match="uses every model"):
            stackweights.fit(**example(problem, 200), **options)
    else:
        combiner = stackweights.fit(**example(problem, 200), **options).combiner
        assert 1 <= len(combiner.required_models) <= 2


@each_method
def test_it_refuses_an_unknown_option(problem, method):
    with pytest.raises(stackweights.InputError) as caught:
        stackweights.fit(**example(problem, 40), method={"name": method, "colour": 1})
    assert (caught.value.code, caught.value.field) == ("unknown_field", "method.colour")
